#pragma once
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

// A handler's own stack may be too small to unwind on, and overflowing it would change how the process dies.
static inline bool is_on_signal_stack(void) {
    stack_t current;
    return sigaltstack(NULL, &current) == 0 && (current.ss_flags & SS_ONSTACK);
}
