// Built with ThreadSanitizer around the library's own tables: threads use them all at once while another reads the
// gauges as the supervisor does. Stacks are made up, so that the test chooses how many sites there are.
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/core/events.h"
#include "preload/core/known_stacks.h"
#include "preload/core/modules.h"
#include "preload/core/objects.h"
#include "preload/core/python_stack.h"
#include "preload/core/sites.h"

enum { THREADS = 4, ROUNDS = 3000, PLACES = 300 };

static __thread uint64_t place;
static struct counter rounds = {.name = "rounds", .device = -1};
static atomic_bool is_done;

size_t native_stack_walk(uint64_t *addresses, size_t capacity) {
    addresses[0] = place + 1;
    return capacity > 0;
}

const struct known_stack *native_stack_recall(void) {
    return NULL;
}

size_t known_stack_addresses(const struct known_stack *stack, uint64_t *addresses) {
    (void)stack;
    return native_stack_walk(addresses, 1);
}

wire_frame native_frame(uint64_t address) {
    return address;
}

size_t python_stack_walk(struct python_position *positions, size_t capacity) {
    positions[0] = (struct python_position){.instruction = (uint32_t)place};
    return capacity > 0;
}

bool python_stack_describe(const struct python_position *position, struct python_line *line) {
    *line = (struct python_line){.file = "job.py", .function = "step", .line = (int)position->instruction};
    return true;
}

// The library joins a session in its constructor, so the program makes one and starts again.
static void be_own_supervisor(char **argv) {
    static char variable[64];
    int file = (int)syscall(SYS_memfd_create, WIRE_MEMFD_PREFIX "race", 0);
    const struct wire_header header = {.magic = WIRE_MAGIC, .slot_bytes = WIRE_SLOT_BYTES, .slot_count = 1};
    assert(!ftruncate(file, WIRE_SLOT_OFFSET(1)) && write(file, &header, sizeof header) > 0);
    snprintf(variable, sizeof variable, WIRE_VARIABLE "=%d:%d:-1:race", getpid(), file);
    execve(argv[0], argv, (char *[]){variable, NULL});
}

static void *use_tables(void *thread) {
    uint64_t owner = (uintptr_t)thread + 1;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        assert(hook_enter());
        place = round % PLACES;
        uint64_t key = round * THREADS + owner;
        uint32_t site = site_here(round % 2 ? SITE_TENSOR : SITE_ALLOCATION, (int)(round % 3), BOTH_STACKS);
        object_add((struct object){.space = SPACE_TENSOR, .key = key, .bytes = 100, .owner = owner, .site = site});
        object_resize(SPACE_TENSOR, key, 200);
        struct object removed;
        if (round % 3 == 0 && object_remove(SPACE_TENSOR, key, &removed) && round % 2) object_restore(removed);
        if (round % 100 == 0) report_event(&(struct event){.kind = "event", .site = site, .with_holdings = true});
        if (round % 100 == 0) report_fact("fact", round % 200 ? "odd" : "even");
        hook_leave();
        counter_add(&rounds, 1);
    }
    objects_remove_owned(owner);
    return NULL;
}

static void *read_like_the_supervisor(void *unused) {
    struct wire_slot *slot = session_slot();
    while (!is_done) {
        for (uint32_t i = 1, count = slot->site_count; i < count; i++) {
            struct wire_site *site = &slot->sites[i];
            assert(site->native_depth == 1 && slot->frames[site->first_frame] <= PLACES);
            site->bytes.low = site->bytes.high = site->bytes.value;
        }
        usleep(1000);
    }
    return unused;
}

int main(int argc, char **argv) {
    if (argc == 1) be_own_supervisor((char *[]){argv[0], "again", NULL});
    struct wire_slot *slot = session_slot();
    pthread_t reader, threads[THREADS];
    assert(slot);
    pthread_create(&reader, NULL, read_like_the_supervisor, NULL);
    for (uintptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, use_tables, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    is_done = true;
    pthread_join(reader, NULL);

    int64_t created = 0;
    for (uint32_t i = 1; i < slot->site_count; i++) {
        assert(slot->sites[i].bytes.value == 0 && slot->sites[i].count.value == 0);
        created += slot->sites[i].created;
    }
    assert(slot->site_count == PLACES + 1 && created == (int64_t)THREADS * ROUNDS && *rounds.cell == created);
    puts("balanced");
}
