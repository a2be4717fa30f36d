#include "probe/thread/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

size_t remote_copy(int pid, uint64_t address, void *bytes, size_t length) {
    struct iovec here = {bytes, length}, there = {(void *)address, length};
    errno = 0;
    ssize_t got = process_vm_readv(pid, &here, 1, &there, 1, 0);
    return got < 0 ? 0 : (size_t)got;
}

void remote_begin(struct remote *remote, int pid) {
    remote->pid = pid;
    remote->refused = false;
    memset(remote->addresses, 0, sizeof remote->addresses);
}

static const unsigned char *block_at(struct remote *remote, uint64_t start) {
    size_t place = start / REMOTE_BLOCK_BYTES % REMOTE_BLOCKS;
    if (!start) return NULL;
    if (remote->addresses[place] != start) {
        bool got = remote_copy(remote->pid, start, remote->blocks[place], REMOTE_BLOCK_BYTES) == REMOTE_BLOCK_BYTES;
        remote->refused |= !got && (errno == EPERM || errno == ENOSYS);
        remote->addresses[place] = got ? start : 0;
    }
    return remote->addresses[place] ? remote->blocks[place] : NULL;
}

bool remote_read(struct remote *remote, uint64_t address, void *bytes, size_t length) {
    for (size_t done = 0, part; done < length; done += part) {
        size_t within = (address + done) % REMOTE_BLOCK_BYTES;
        const unsigned char *block = block_at(remote, address + done - within);
        if (!block) return false;
        part = length - done < REMOTE_BLOCK_BYTES - within ? length - done : REMOTE_BLOCK_BYTES - within;
        memcpy((char *)bytes + done, block + within, part);
    }
    return true;
}

void remote_text(struct remote *remote, uint64_t address, char *text, size_t capacity) {
    size_t length = 0;
    while (length + 1 < capacity && remote_read(remote, address + length, &text[length], 1) && text[length]) length++;
    text[length] = '\0';
}

static bool read_for_python(void *remote, uint64_t address, void *bytes, size_t length) {
    return remote_read(remote, address, bytes, length);
}

struct python_memory remote_as_python(struct remote *remote) {
    return (struct python_memory){read_for_python, remote};
}
