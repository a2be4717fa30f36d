// Another process's memory, read a page at a time while it runs. What comes back may be torn.
#pragma once
#include "python/layout.h"

struct pages;

struct pages *pages_open(int pid);                     // NULL if the kernel refuses
struct pages *pages_over(struct python_memory source); // any other memory, all of it private
void pages_close(struct pages *pages);

// Only heaps, stacks and programs are read: touching a mapped file or device could cost the job.
bool pages_read(struct pages *pages, uint64_t address, void *bytes, size_t length);
uint64_t pages_word(struct pages *pages, uint64_t address); // 0 if it cannot be read
void pages_text(struct pages *pages, uint64_t address, char *text, size_t capacity);
struct python_memory pages_as_python(struct pages *pages);

// The next read of these is fresh.
void pages_forget(struct pages *pages, uint64_t address, size_t length);
void pages_forget_all(struct pages *pages);

enum page_use {
    PAGE_PRIVATE,
    PAGE_SHARED,
    PAGE_SHARED_UNLINKED, // only a descriptor could pass it on
    PAGE_FILE,
    PAGE_OTHER,
};
// A buffer takes no memory until it is written to. This estimates the share that has been.
double pages_written_share(const struct pages *pages, uint64_t address, double bytes);
bool pages_is_extension(const struct pages *pages, uint64_t code); // in a library that is not Python's own
enum page_use pages_use(const struct pages *pages, uint64_t address);
uint64_t pages_shared_inode(const struct pages *pages, uint64_t address); // 0 unless it is in shared memory

static inline bool may_be_pointer(uint64_t word) {
    return word % sizeof word == 0 && word >> 16 && !(word >> 48);
}
