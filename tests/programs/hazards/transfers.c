// Keeps a CPU busy between launches with transfers that any stop would cut short, and counts those that were.
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

#include "fake_cuda.h"

static char bytes[16 << 20];

int main(void) {
    const long size = sizeof bytes;
    int zeros = open("/dev/zero", O_RDONLY), from = memfd_create("from", 0), to = memfd_create("to", 0), cut = 0;
    if (fake_start(0) || write(from, bytes, size) != size) return 2;
    for (time_t end = time(NULL) + 5; time(NULL) < end; lseek(to, 0, SEEK_SET)) {
        fake_launch(0, 1, 0);
        cut += read(zeros, bytes, size) != size;
        cut += sendfile(to, from, &(off_t){0}, size) != size;
        cut += copy_file_range(from, &(off_t){0}, to, &(off_t){0}, size, 0) != size;
    }
    printf("%d cut short\n", cut);
}
