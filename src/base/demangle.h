// C++ names as people write them.
#pragma once
#include "base/arena.h"

// "_ZN3sim4stepEi.cold" gives "sim::step": no return type, parameters or clone suffix, and long template arguments are
// cut to "<...>". Any other name is copied, up to a few hundred bytes. NULL stays NULL.
const char *demangle(struct arena *arena, const char *symbol);
