#include "preload/core/modules.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#include "preload/core/events.h"
#include "preload/core/index.h"

enum { MAX_BUILD_ID_BYTES = 32, SMALLEST_PAGE = 4096 };

// glibc 2.35's look-up, which takes no lock. Declared here so that a build for older systems uses it where it exists.
struct found_object {
    uint64_t flags;
    const ElfW(Ehdr) * start;
    const void *end;
    const struct link_map *link_map;
    uint64_t rest[16];
};
int find_object(uint64_t address, struct found_object *found) __asm__("_dl_find_object") __attribute__((weak));

// Our code lies between our ELF header and any of our data.
extern const char own_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
extern const char own_end[] __asm__("__start_gpuwhy_hooks") __attribute__((visibility("hidden")));

// Older unwinders hold the loader's lock, which fork does not reset. A child forked just then must not unwind.
static _Atomic int threads_in_loader;
static bool loader_may_be_locked;
static uint32_t module_count;

bool is_own_code(uint64_t address) {
    return address >= (uint64_t)own_start && address < (uint64_t)own_end;
}

struct walk {
    uint64_t *addresses;
    size_t count, capacity;
};

static _Unwind_Reason_Code take_frame(struct _Unwind_Context *context, void *argument) {
    struct walk *walk = argument;
    int interrupted = 0;
    uint64_t address = _Unwind_GetIPInfo(context, &interrupted);
    if (!address) return _URC_END_OF_STACK;
    if (!is_own_code(address)) walk->addresses[walk->count++] = address - !interrupted;
    return walk->count == walk->capacity ? _URC_END_OF_STACK : _URC_NO_REASON;
}

size_t native_stack_walk(uint64_t *addresses, size_t capacity) {
    if (loader_may_be_locked) return 0;
    struct walk walk = {.capacity = capacity};
    walk.addresses = addresses;
    threads_in_loader++;
    _Unwind_Backtrace(take_frame, &walk);
    threads_in_loader--;
    return walk.count;
}

struct slot_walk {
    struct return_slot *slots;
    size_t count, capacity;
    const uint64_t *bottom; // of the frame that holds the next return address
};

// Processors keep it at different places in a frame, so it is searched for.
static _Unwind_Reason_Code take_return_slot(struct _Unwind_Context *context, void *argument) {
    enum { LARGEST_FRAME_WORDS = 1 << 17 };
    struct slot_walk *walk = argument;
    const uint64_t *top = (const uint64_t *)_Unwind_GetCFA(context), *slot = top;
    uint64_t address = _Unwind_GetIP(context);
    if (top <= walk->bottom) return _URC_NO_REASON;
    if (!address || top - walk->bottom > LARGEST_FRAME_WORDS) return _URC_END_OF_STACK;
    do slot--;
    while (slot > walk->bottom && *slot != address);
    if (*slot != address) return _URC_END_OF_STACK;
    walk->slots[walk->count++] = (struct return_slot){slot, address};
    walk->bottom = top;
    return walk->count == walk->capacity ? _URC_END_OF_STACK : _URC_NO_REASON;
}

size_t native_return_slots(const void *bottom, struct return_slot *slots, size_t capacity) {
    if (loader_may_be_locked) return 0;
    struct slot_walk walk = {slots, 0, capacity, bottom};
    threads_in_loader++;
    _Unwind_Backtrace(take_return_slot, &walk);
    threads_in_loader--;
    return walk.count;
}

struct module {
    uint64_t address, bias;
    const char *name;
    const ElfW(Phdr) * segments;
    size_t segment_count;
};

static int match_module(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    struct module *module = argument;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || module->address - info->dlpi_addr - segment->p_vaddr >= segment->p_memsz)
            continue;
        *module = (struct module){module->address, info->dlpi_addr, info->dlpi_name, info->dlpi_phdr, info->dlpi_phnum};
        return 1;
    }
    return 0;
}

// The module cannot be unloaded meanwhile: it has a frame on this thread's stack.
static bool find_module(struct module *module) {
    if (!find_object) {
        threads_in_loader++;
        dl_iterate_phdr(match_module, module);
        threads_in_loader--;
        return module->name != NULL;
    }
    struct found_object found;
    if (find_object(module->address, &found) != 0 || !found.link_map) return false;
    module->bias = found.link_map->l_addr;
    module->name = found.link_map->l_name;
    const ElfW(Ehdr) *header = found.start;
    if (memcmp(header, ELFMAG, SELFMAG) == 0 &&
        header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) <= SMALLEST_PAGE) {
        module->segments = (const void *)((const char *)header + header->e_phoff);
        module->segment_count = header->e_phnum;
    }
    return module->name != NULL;
}

static bool is_loaded(const struct module *module, const ElfW(Phdr) * part) {
    for (size_t i = 0; i < module->segment_count; i++) {
        const ElfW(Phdr) *load = &module->segments[i];
        if (load->p_type == PT_LOAD && (load->p_flags & PF_R) && part->p_vaddr >= load->p_vaddr &&
            part->p_vaddr + part->p_filesz <= load->p_vaddr + load->p_filesz)
            return true;
    }
    return false;
}

static wire_string intern_build_id(const struct module *module) {
    for (size_t i = 0; i < module->segment_count; i++) {
        const ElfW(Phdr) *segment = &module->segments[i];
        if (segment->p_type != PT_NOTE || segment->p_align > 4 || !is_loaded(module, segment)) continue;
        const uint8_t *notes = (const uint8_t *)(module->bias + segment->p_vaddr);
        for (uint64_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_filesz;) {
            const ElfW(Nhdr) *note = (const void *)(notes + at);
            uint64_t id_at = at + sizeof *note + (note->n_namesz + 3ULL) / 4 * 4;
            at = id_at + (note->n_descsz + 3ULL) / 4 * 4;
            if (at > segment->p_filesz || note->n_type != NT_GNU_BUILD_ID || note->n_namesz != sizeof "GNU" ||
                note->n_descsz > MAX_BUILD_ID_BYTES)
                continue;
            char text[2 * MAX_BUILD_ID_BYTES + 1] = {0};
            for (size_t digit = 0; digit < 2 * (size_t)note->n_descsz; digit++)
                text[digit] = "0123456789abcdef"[notes[id_at + digit / 2] >> (digit % 2 ? 0 : 4) & 15];
            return string_intern_locked(text);
        }
    }
    return 0;
}

// It is read at the start, as the job may later forbid itself the call.
static const char *program_path(void) {
    static char path[SMALLEST_PAGE];
    if (!*path) syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path, sizeof path - 1);
    return path;
}

static wire_string intern_path(const char *name) {
    static char path[2 * SMALLEST_PAGE]; // under the lock, and off a stack that may be small
    if (*name == '/') return string_intern_locked(name);
    if (!*name) return string_intern_locked(program_path());
    if (!strchr(name, '/') || strlen(name) >= SMALLEST_PAGE || syscall(SYS_getcwd, path, SMALLEST_PAGE - 1) <= 0)
        return string_intern_locked(name);
    stpcpy(stpcpy(path + strlen(path), "/"), name);
    return string_intern_locked(path);
}

wire_frame native_frame(uint64_t address) {
    const uint64_t offset_mask = (1ULL << WIRE_MODULE_SHIFT) - 1;
    struct module module = {.address = address};
    if (!find_module(&module)) return address & offset_mask;
    uint64_t hash = mix_text(mix(SEED_MODULE, module.bias), module.name);
    tables_lock();
    uint64_t number = index_get(hash);
    if (!number && module_count < WIRE_MODULES) {
        session_memory->modules[module_count] =
            (struct wire_module){intern_path(module.name), intern_build_id(&module)};
        number = ++module_count;
        session_memory->module_count = module_count;
        index_put(hash, module_count);
    }
    tables_unlock();
    return number << WIRE_MODULE_SHIFT | ((address - module.bias) & offset_mask);
}

static void reset(void) {
    if (threads_in_loader && !find_object) loader_may_be_locked = true;
    threads_in_loader = 0;
    module_count = 0;
}

__attribute__((constructor)) static void start(void) {
    int saved_errno = errno;
    session_on_fork(reset);
    program_path();
    errno = saved_errno;
}
