// The file system that a path is on.
#pragma once
#include <limits.h>
#include <stdbool.h>

struct file_system {
    char mount_point[PATH_MAX];
    double free_bytes, total_bytes;
    bool lacks_inodes;
};

bool file_system_of(const char *path, struct file_system *found); // the path is absolute, and need not exist
