// Native stacks for frequent calls. Unwinding costs more than such a call, so each stack is unwound once, and is known
// again by the return addresses that it holds.
#pragma once
#include <stddef.h>
#include <stdint.h>

// 0 once the table is full. Call it outside hook_enter.
uint32_t native_launch_site(uint64_t kernel);

// The pointer stands for the calling thread's stack until the process forks; NULL for one that must be unwound.
// Call it between hook_enter and hook_leave.
const struct known_stack *native_stack_recall(void);
// As native_stack_walk would have given them, for WIRE_NATIVE_DEPTH addresses.
size_t known_stack_addresses(const struct known_stack *stack, uint64_t *addresses);
