// The Python classes through which threads and tasks wait for each other. The lists are in frameworks/python.c.
#pragma once

// Each is patterns for a class with its module, and then NULL.
extern const char *const LOCK_CLASSES[], *const TASK_CLASSES[], *const FUTURE_CLASSES[];
extern const char *const NATIVE_QUEUE_CLASSES[];
// Those between processes. A semaphore's first field points to its shared memory.
extern const char *const SEMAPHORE_CLASSES[], *const CONNECTION_CLASSES[];
extern const char DESCRIPTOR_ATTRIBUTE[]; // of a connection
// A program may wait on one of these for ever, on purpose, while its other threads work.
extern const char *const FLAG_CLASSES[];

// Where a task that waits for others has them: attributes of the future that it awaits or of `self`, or variables.
extern const char *const AWAITED_TASKS[];
extern const char *const MAIN_TASK_VARIABLES[]; // of a frame with TAG_RUNS_TASK
extern const char *const TASK_REGISTRIES[];     // weak sets among the globals of TASKS_MODULE
extern const char TASKS_MODULE[], WEAK_SET_ATTRIBUTE[];
extern const char THREAD_ID_ATTRIBUTE[], THREAD_NAME_ATTRIBUTE[], LOCK_RELEASE[], CANCELLED_CLASS[];
