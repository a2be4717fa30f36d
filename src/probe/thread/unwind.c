#include "probe/thread/unwind.h"

#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <string.h>

#include "probe/thread/memory.h"

#ifdef __x86_64__
enum { DWARF_FRAME_POINTER = 6, DWARF_STACK_POINTER = 7 };
#else
enum { DWARF_FRAME_POINTER = 29, DWARF_STACK_POINTER = 31 };
#endif

struct unwinder {
    Dwfl *modules;
    struct remote remote;
    // The unwinding in hand.
    struct registers registers;
    const struct stack_copy *copy;
    struct native_stack *stack;
    Dwarf_Addr outermost;
};

// The unwind tables are in the file itself, and libdw's own search may go to the network.
static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base, const char *file,
                              const char *link, GElf_Word checksum, char **found) {
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)checksum, (void)found;
    return -1;
}

// libdw sees one thread: whichever is being unwound.
static pid_t next_thread(Dwfl *modules, void *unwinder, void **argument) {
    (void)modules;
    if (*argument) return 0;
    *argument = unwinder;
    return 1;
}

static bool read_word(Dwfl *modules, Dwarf_Addr address, Dwarf_Word *word, void *argument) {
    (void)modules;
    struct unwinder *unwinder = argument;
    const struct stack_copy *copy = unwinder->copy;
    uint64_t offset = address - unwinder->registers.stack_pointer;
    if (!copy) return remote_read(&unwinder->remote, address, word, sizeof *word);
    if (offset >= copy->length || copy->length - offset < sizeof *word) return false;
    memcpy(word, copy->bytes + offset, sizeof *word);
    return true;
}

static bool set_registers(Dwfl_Thread *thread, void *argument) {
    const struct registers *registers = &((const struct unwinder *)argument)->registers;
    dwfl_thread_state_register_pc(thread, registers->program_counter);
    if (registers->frame_pointer)
        dwfl_thread_state_registers(thread, DWARF_FRAME_POINTER, 1, &registers->frame_pointer);
    return dwfl_thread_state_registers(thread, DWARF_STACK_POINTER, 1, &registers->stack_pointer);
}

struct unwinder *unwinder_open(int pid) {
    static const Dwfl_Callbacks FILES = {.find_elf = dwfl_linux_proc_find_elf, .find_debuginfo = find_no_debug_file};
    static const Dwfl_Thread_Callbacks THREADS = {
        .next_thread = next_thread, .memory_read = read_word, .set_initial_registers = set_registers};
    struct unwinder *unwinder = xcalloc(1, sizeof *unwinder);
    unwinder->remote.pid = pid;
    unwinder->modules = dwfl_begin(&FILES);
    if (unwinder->modules && dwfl_linux_proc_report(unwinder->modules, pid) == 0 &&
        dwfl_report_end(unwinder->modules, NULL, NULL) == 0 &&
        dwfl_attach_state(unwinder->modules, NULL, pid, &THREADS, unwinder))
        return unwinder;
    unwinder_close(unwinder);
    return NULL;
}

void unwinder_close(struct unwinder *unwinder) {
    if (unwinder) dwfl_end(unwinder->modules);
    free(unwinder);
}

static int add_call(Dwfl_Frame *frame, void *argument) {
    struct unwinder *unwinder = argument;
    struct native_stack *stack = unwinder->stack;
    Dwarf_Addr address, bias = 0;
    bool is_interrupted;
    if (!dwfl_frame_pc(frame, &address, &is_interrupted)) return DWARF_CB_ABORT;
    address -= !is_interrupted;
    Dwfl_Module *module = dwfl_addrmodule(unwinder->modules, address);
    if (!module || !dwfl_module_getelf(module, &bias)) return DWARF_CB_ABORT;
    stack->calls[stack->depth].module = dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    stack->calls[stack->depth++].offset = address - bias;
    unwinder->outermost = address;
    return stack->depth < UNWIND_DEPTH ? DWARF_CB_OK : DWARF_CB_ABORT;
}

// _start and clone say in their unwind tables that they have no return address.
static bool starts_a_thread(Dwfl *modules, Dwarf_Addr address) {
    Dwarf_Addr bias;
    Dwarf_CFI *table = dwfl_module_eh_cfi(dwfl_addrmodule(modules, address), &bias);
    Dwarf_Frame *frame;
    if (!table || dwarf_cfi_addrframe(table, address - bias, &frame) != 0) return false;
    Dwarf_Op room[3], *rule;
    size_t length;
    int return_register = dwarf_frame_info(frame, NULL, NULL, NULL);
    bool is_undefined = dwarf_frame_register(frame, return_register, room, &rule, &length) == 0 && !length && rule;
    free(frame);
    return is_undefined;
}

void unwind(struct unwinder *unwinder, struct registers registers, const struct stack_copy *copy,
            struct native_stack *stack) {
    remote_begin(&unwinder->remote, unwinder->remote.pid);
    unwinder->registers = registers;
    unwinder->copy = copy;
    unwinder->stack = stack;
    stack->depth = 0;
    dwfl_getthread_frames(unwinder->modules, 1, add_call, unwinder);
    stack->is_complete =
        stack->depth == UNWIND_DEPTH || (stack->depth && starts_a_thread(unwinder->modules, unwinder->outermost));
}

// A frame pointer points to its caller's frame pointer, with the return address beside it.
void unwind_by_search(struct unwinder *unwinder, struct registers registers, struct native_stack *stack) {
    enum { WORDS = 4096, MOST_TRIES = 48 };
    static uint64_t words[WORDS];
    size_t count = remote_copy(unwinder->remote.pid, registers.stack_pointer, words, sizeof words) / sizeof *words;
    for (size_t i = 0, tries = 0; i + 1 < count && tries < MOST_TRIES; i++) {
        registers.frame_pointer = registers.stack_pointer + i * sizeof *words;
        if (registers.frame_pointer % 16 || !dwfl_addrmodule(unwinder->modules, words[i + 1])) continue;
        tries++;
        unwind(unwinder, registers, NULL, stack);
        if (stack->is_complete) return;
    }
    registers.frame_pointer = 0;
    unwind(unwinder, registers, NULL, stack);
}
