// Native stacks for frequent calls. Unwinding costs more than such a call, so each stack is unwound once, and is known
// again by the return addresses that it holds.
#pragma once
#include <stddef.h>
#include <stdint.h>

// 0 once the table is full. Call it outside hook_enter.
uint32_t native_launch_site(uint64_t kernel);
// As native_stack_walk, for WIRE_NATIVE_DEPTH addresses. Call it between hook_enter and hook_leave.
size_t native_stack_recall(uint64_t *addresses);
