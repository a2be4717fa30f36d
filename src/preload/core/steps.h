// Counts which site's work follows which on each thread. The supervisor finds the job's loops in these counts.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// These go between hook_enter and hook_leave.
void steps_note_tensor(uint32_t site);
void steps_note_execution(uint32_t site); // of a compiled program
void steps_note_object(uint32_t site);    // from the driver

// These enter by themselves. A graph's launch has a kernel of 0.
uint32_t steps_note_launch(uint64_t kernel); // gives a site with its line, or 0
void steps_note_cpu_tensor(size_t bytes);
