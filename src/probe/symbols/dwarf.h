// Files, lines and inlined calls, from debug information on this machine. Nothing is ever fetched.
#pragma once
#include "base/arena.h"
#include "base/frame.h"
#include "probe/symbols/elf.h"

struct debug_info;

// Looks in the file itself, then for the separate file that it links to. NULL if there is none.
struct debug_info *debug_info_open(const struct elf_file *file, const char *path, const char *build_id);
void debug_info_close(struct debug_info *info);

// Fills in function, file and line, innermost first, with text from the arena. 0 if the address is not described.
size_t debug_info_frames(struct debug_info *info, uint64_t address, struct arena *arena, struct frame *frames,
                         size_t capacity);
