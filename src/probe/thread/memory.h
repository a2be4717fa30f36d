// Reads another process's memory while it runs. What comes back may be torn.
#pragma once
#include "python/layout.h"

enum { REMOTE_BLOCK_BYTES = 1024, REMOTE_BLOCKS = 64 };

// Neighbouring fields cost one system call, as the blocks read are kept until the next remote_begin.
struct remote {
    int pid;
    bool refused;                      // the kernel denied a read, as Yama does
    uint64_t addresses[REMOTE_BLOCKS]; // 0 for an empty block
    unsigned char blocks[REMOTE_BLOCKS][REMOTE_BLOCK_BYTES];
};

void remote_begin(struct remote *remote, int pid);
bool remote_read(struct remote *remote, uint64_t address, void *bytes, size_t length);
void remote_text(struct remote *remote, uint64_t address, char *text, size_t capacity); // cut to fit
struct python_memory remote_as_python(struct remote *remote);

// Without the cache. Gives the number of bytes before the first page that cannot be read.
size_t remote_copy(int pid, uint64_t address, void *bytes, size_t length);
