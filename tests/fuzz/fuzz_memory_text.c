// The text of /proc and of cgroup files. A NUL separates /proc/PID/cgroup from mountinfo.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "probe/host/memory.h"
#include "probe/host/memory_cgroup.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct buffer buffer = {0};
    buffer_add(&buffer, data, size);
    const char *text = buffer_text(&buffer);
    parse_process_memory(text, &(struct process_memory){0});
    parse_reservations(text);
    parse_page_shares(text, &(struct page_shares){0});
    parse_machine_memory(text, &(struct usage){0});

    struct memory_cgroup cgroup;
    const char *mounts = strlen(text) < size ? text + strlen(text) + 1 : text;
    if (parse_memory_cgroup(text, mounts, &cgroup) && cgroup.mount_length > strlen(cgroup.folder)) abort();
    buffer_free(&buffer);
    return 0;
}
