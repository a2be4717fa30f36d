#pragma once

double clock_monotonic(void);  // seconds; the clock that the hooks stamp events with
double clock_wall(void);       // seconds since the epoch
double clock_thread_cpu(void); // seconds of CPU that this thread has used, for keeping to a budget
