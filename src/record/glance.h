// One look at every thread of a running process and its descendants, with nothing written to disk.
#pragma once
#include "schema/rows.h"

void record_glance(int pid, struct row_sink sink);
