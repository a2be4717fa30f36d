// scribble SEED: overwrites the memory that it shares with gpuwhy, while it goes on using every table.
#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fake_cuda.h"
#include "schema/wire.h"

static void scribble(void *start, size_t bytes) {
    static const uint32_t values[] = {0, 1, 2, 7, 100, WIRE_SITES - 1, 1 << 20, INT32_MAX, 1U << 31, UINT32_MAX};
    for (int i = 0; i < 40; i++)
        ((uint32_t *)start)[random() % (bytes / 4)] =
            random() % 4 ? values[random() % (sizeof values / sizeof *values)] : (uint32_t)random() * 3;
}

static struct wire_slot *own_slot(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512] = "";
    assert(maps);
    while (fgets(line, sizeof line, maps) && !strstr(line, WIRE_MEMFD_PREFIX)) continue;
    fclose(maps);
    return (struct wire_slot *)strtoul(line, NULL, 16);
}

static struct wire_header *map_header(void) {
    char path[64], *rest = getenv(WIRE_VARIABLE);
    assert(rest);
    long pid = strtol(rest, &rest, 10);
    snprintf(path, sizeof path, "/proc/%ld/fd/%ld", pid, strtol(rest + 1, NULL, 10));
    int file = open(path, O_RDWR);
    assert(ftruncate(file, 0) != 0); // that would be SIGBUS for every process
    return mmap(NULL, sizeof(struct wire_header), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

int main(int argc, char **argv) {
    srandom((unsigned)strtoul(argv[argc - 1], NULL, 10));
    struct wire_slot *slot = own_slot();
    struct wire_header *header = map_header();
    assert(!fake_start(0));
    for (int round = 0; round < 30; round++) {
        CUdeviceptr pointer;
        CUhandle kernel;
        assert(!cuMemAlloc_v2(&pointer, 1000) && !cuModuleGetFunction(&kernel, NULL, "kernel"));
        assert(!fake_launch(kernel, 1, NULL) && !cuCtxSynchronize());
        if (round % 2) assert(!cuMemFree_v2(pointer));
        assert(cuMemAlloc_v2(&pointer, SIZE_MAX / 2) == CUDA_ERROR_OUT_OF_MEMORY);
        void *volatile block = malloc(4 << 20);
        free(block);
        if (fork() == 0) _exit(cuMemAlloc_v2(&pointer, 1000));
        int status;
        assert(wait(&status) > 0 && status == 0);

        if (round > 20) scribble(slot, offsetof(struct wire_slot, devices));
        if (round > 25) scribble(header, 256);
        scribble(slot->devices, sizeof slot->devices + sizeof slot->facts + sizeof slot->counters[0] * 8);
        scribble(slot->threads, sizeof slot->threads);
        scribble(slot->modules, 64);
        scribble(slot->events, sizeof slot->events[0] * 30);
        scribble(slot->sites, sizeof slot->sites[0] * 12);
        scribble(slot->frames, 512);
        scribble(slot->strings, 512);
        scribble(&slot->snapshots[round % WIRE_SNAPSHOTS], 256);
        usleep(20000);
    }
    puts("unharmed");
}
