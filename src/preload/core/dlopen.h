#pragma once

// Call before each dlsym of the job's: the next dlerror() is then no longer about a library that failed to load.
void dlopen_notice_lookup(void);
