// The process's limit on address space, known without a system call that a seccomp filter might kill it for.
#pragma once
#include <stdint.h>

int64_t address_space_limit(void); // the lower of RLIMIT_AS and RLIMIT_DATA; 0 for none
