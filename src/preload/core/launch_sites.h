// The native stack of a launch. Unwinding costs more than launching, so each stack is unwound once, and is known again
// by the return addresses that it holds.
#pragma once
#include <stdint.h>

// 0 once the table is full. Call it outside hook_enter.
uint32_t native_launch_site(uint64_t kernel);
