// Finds the Python lines that write to new pages, by watching a process closely for a few hundredths of a second.
#pragma once
#include "record/recorder.h"

void sample_new_pages(struct recorder *recorder, struct member *member); // records EVENT_NEW_PAGES
