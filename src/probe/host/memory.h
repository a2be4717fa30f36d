// Host memory as /proc tells it, in bytes. `text` is a buffer to read into, kept by the caller to save allocations.
#pragma once
#include <stdbool.h>

#include "base/buffer.h"

struct process_memory {
    double anonymous, shared, swapped;
    double writable; // the size of its private writable mappings, touched or not
};

// What takes a walk of the page tables: about 6 ms for each resident GiB.
struct page_shares {
    double private_dirty;
    double anonymous, anonymous_share; // a share counts a page that n processes map as 1/n
    double shared_share;               // NAN before Linux 5.3
};

struct usage {
    double used, total;
};

// The sum of the numbers on the lines that start with `key` and then a colon or a space; "kB" multiplies by 1024.
// NAN if there is no such line.
double memory_field(const char *text, const char *key);

bool parse_process_memory(const char *status, struct process_memory *memory);
bool parse_page_shares(const char *smaps, struct page_shares *shares);
double parse_reservations(const char *smaps);
bool parse_machine_memory(const char *meminfo, struct usage *usage);

bool read_process_memory(struct buffer *text, int pid, struct process_memory *memory);
bool read_page_shares(struct buffer *text, int pid, struct page_shares *shares);
bool read_machine_memory(struct buffer *text, struct usage *usage);
bool read_shm_usage(int pid, struct usage *usage); // /dev/shm as that process sees it

// Each gives NAN when unknown.
double read_own_resident(struct buffer *text, int pid); // resident, less files and shared memory
// What is resident in mappings that reserve no swap. Allocators such as mimalloc map their large regions that way,
// while a buffer that the program means to fill comes from malloc or a plain mapping.
double read_reservations(int pid);
double read_machine_oom_kills(struct buffer *text);
double read_descriptor_count(int pid);
double read_descriptor_limit(int pid);
