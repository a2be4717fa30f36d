// Turns what one process has written to its slot into rows. The job may have scribbled on any of it.
#pragma once
#include "record/recorder.h"

struct slot_reader;

// `launches_before` were made by the programs that the process ran before this one.
struct slot_reader *slot_reader_new(struct recorder *recorder, struct member *member, double launches_before);
// `last` holds nothing back for a later tick.
void slot_read(struct slot_reader *reader, bool last);
// After exec, which frees everything: brings the sites to zero, and gives the launches so far.
double slot_reader_clear(struct slot_reader *reader);
void slot_reader_free(struct slot_reader *reader);
