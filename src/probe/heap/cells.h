// A notebook's cells have no files. Their text is in the interpreter's cache of lines.
#pragma once
#include "base/buffer.h"
#include "probe/heap/pages.h"

// Appends the text of the cell that was compiled under this file name. Gives its number, or 0 if either is not found.
int cell_read(struct pages *pages, const struct python_layout *layout, const char *file, struct buffer *text);
