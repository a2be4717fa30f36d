// A program built with AddressSanitizer refuses to start unless its runtime is the first library. Our hooks pass every
// call on to it, so the order does no harm. This default holds where the job replaces ASAN_OPTIONS.
#include "preload/core/session.h"

EXPORT const char *asan_defaults(void) __asm__("__asan_default_options");

const char *asan_defaults(void) {
    return "verify_asan_link_order=0";
}
