// Reads recordings, which may be damaged, hostile or still being written.
#pragma once
#include "base/error.h"
#include "store/rows.h"

bool recording_read(const char *path, struct row_sink sink, struct error *error);
bool is_recording(const char *path); // of any version; for refusing to write over one
