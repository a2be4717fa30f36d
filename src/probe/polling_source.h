// A loop that prints "waiting..." at each turn and one that prints its steps look alike from outside. Their source
// tells them apart.
#pragma once
#include <stdbool.h>

// True if this line of Python is directly in a short `while` loop that checks for something and counts nothing.
bool source_is_polling(const char *text, int line);
bool file_is_polling(const char *path, int line);
