#pragma once
#include <pthread.h>

// Like pthread_create, with every signal blocked: the thread must take none of those meant for the job.
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
