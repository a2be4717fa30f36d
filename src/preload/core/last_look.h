// After a process has run out of memory and is ending for it, the supervisor gets a moment to read its variables.
#pragma once

// Call it at each such failure. It is safe in any thread and inside malloc, and runs nothing in Python itself.
void last_look_arm(void);
