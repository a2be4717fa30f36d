// Random bytes hardly ever form an object, so the reader is given a real interpreter's heap, and the input says which
// words of it are wrong and how. FUZZ_PYTHON and FUZZ_SETUP give another interpreter, and code that it runs first.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "probe/heap/cells.h"
#include "probe/heap/heap.h"
#include "probe/heap/waits.h"
#include "probe/thread/interpreter.h"

static const char PROGRAM[] = "import asyncio, collections, functools, os, queue, threading, time\n"
                              "exec(os.environ.get('FUZZ_SETUP', ''))\n"
                              "class Slotted: __slots__ = ('a', 'b')\n"
                              "def pause(kept): yield lambda: kept\n"
                              "def main():\n"
                              "    block, cached = bytes(5 << 20), functools.lru_cache(9)(bytearray)\n"
                              "    cached(5 << 20)\n"
                              "    try: 1 / 0\n"
                              "    except Exception as error: errors = [error]\n"
                              "    cycle = [Slotted(), queue.Queue(3), collections.deque([{block}], 5), pause(block)]\n"
                              "    cycle.append({'cycle': cycle})\n"
                              "    asyncio.run(wait(threading.Lock()))\n"
                              "async def fail(): 1 / 0\n"
                              "async def fetch(): await asyncio.Queue().get()\n"
                              "async def gather(): await asyncio.gather(fetch(), fetch())\n"
                              "async def wait(lock):\n"
                              "    tasks = [asyncio.ensure_future(work()) for work in (fail, gather)]\n"
                              "    await asyncio.sleep(0.01)\n"
                              "    with lock:\n"
                              "        print(flush=True)\n"
                              "        lock.acquire()\n"
                              "main()\n";

static int memory;
static struct python_layout layout;
static struct python_thread thread;
static struct running_frame frames[TASK_DEPTH];
static size_t depth;

struct damage {
    uint64_t seed, one_in, reads;
    bool is_torn; // each read of a page is wrong in another way
};

static bool read_damaged(void *context, uint64_t address, void *bytes, size_t length) {
    struct damage *damage = context;
    if (pread(memory, bytes, length, (off_t)address) != (ssize_t)length) return false;
    uint64_t *words = bytes, count = length / sizeof *words;
    uint64_t random = hash_number(damage->seed + (damage->is_torn ? damage->reads++ : 0), address);
    for (uint64_t at = random % damage->one_in; at < count; at += 1 + random % damage->one_in) {
        random = hash_number(random, at);
        const uint64_t wrong[] = {0,
                                  random,
                                  random >> 56,
                                  UINT64_MAX,
                                  address + at * sizeof *words,
                                  words[(random >> 8) % count],
                                  words[at] + sizeof *words,
                                  words[at] ^ 1ULL << (random >> 58)};
        words[at] = wrong[(random >> 32) % COUNT_OF(wrong)];
    }
    return true;
}

int LLVMFuzzerInitialize(int *count, char ***arguments) {
    (void)count, (void)arguments;
    int ready[2], pid = pipe(ready) == 0 ? fork() : -1;
    if (!pid) {
        const char *python = getenv("FUZZ_PYTHON");
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ready[1], STDOUT_FILENO);
        execlp(python ? python : "python3", python ? python : "python3", "-c", PROGRAM, NULL);
        _exit(1);
    }
    static struct remote remote;
    char path[64];
    if (pid < 0 || close(ready[1]) != 0 || read(ready[0], path, 1) != 1) abort();
    snprintf(path, sizeof path, "/proc/%d/mem", pid);
    remote_begin(&remote, pid);
    if ((memory = open(path, O_RDONLY)) < 0 || interpreter_find(&remote, &layout) != INTERPRETER_KNOWN) abort();
    usleep(100000); // It has yet to come to its lock.
    remote_begin(&remote, pid);
    if (!interpreter_threads(&layout, &remote, &thread, 1)) abort();
    if (!(depth = interpreter_frames(&layout, remote_as_python(&remote), thread.state, frames, TASK_DEPTH))) abort();
    return 0;
}

static bool is_own(void *context, uint64_t code) {
    return hash_number(*(uint64_t *)context, code) % 4;
}

static void read_waits(struct damage *damage) {
    struct pages *pages = pages_over((struct python_memory){read_damaged, damage});
    struct objects objects = objects_over(pages, &layout);
    struct reach reach = {.is_own = is_own, .context = &damage->seed, .most_objects = 5000};
    for (size_t i = 0; i < depth; i++) reach_add_frame(&objects, &reach, frames[i].address, frames[i].frame.code);
    reach_follow(&objects, &reach);
    uint64_t lock = variable_named(&objects, frames[0].address, "lock");
    awaited_lock(&objects, frames[0], field_of(&objects, lock, 0));
    awaited_native_queue(&objects, frames[0]);
    holds_lock(&objects, frames, depth, lock);
    address_list tasks = {0}, awaited = {0};
    tasks_registered(&objects, thread.state, &tasks);
    for (size_t i = 0; i < tasks.count; i++) {
        struct python_task task;
        if (task_read(&objects, tasks.items[i], &task)) tasks_awaited(&objects, &task, true, &awaited);
        if (task.depth > TASK_DEPTH || !task.name || !task.error != !task.message) abort();
    }
    free(tasks.items);
    free(awaited.items);
    reach_free(&reach);
    objects_free(&objects);
    pages_close(pages);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2) return 0;
    struct damage damage = {.one_in = 32ULL << data[0] % 12, .is_torn = data[1] & 1};
    for (size_t i = 0; i < size; i++) damage.seed = hash_number(damage.seed, data[i]);
    read_waits(&damage);
    struct live_blocks blocks = {0};
    *LIST_PUSH(&blocks.list) = (struct live_block){1, 1, RESOURCE_GPU, true};
    map_set(&blocks.numbers, layout.code_type, 1);
    struct heap_history history = {0};
    struct heap_request request = {
        .layout = &layout, .blocks = &blocks, .history = &history, .most_seconds = 2, .most_objects = 1e6};
    for (int read = 0; read < 2; read++) {
        request.pages = pages_over((struct python_memory){read_damaged, &damage});
        request.is_dying = read;
        struct heap_reading reading = heap_read(&request);
        for (size_t i = 0; i < reading.holders.count; i++)
            if (!reading.holders.items[i].path || !(reading.holders.items[i].now.amounts[RESOURCE_HOST] >= 0)) abort();
        struct buffer text = {0};
        cell_read(request.pages, &layout, "<string>", &text);
        buffer_free(&text);
        heap_reading_free(&reading);
        pages_close(request.pages);
    }
    heap_history_free(&history);
    free(blocks.list.items);
    map_free(&blocks.numbers);
    return 0;
}
