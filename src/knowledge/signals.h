// The signals of which a process crashes.
#pragma once
#include "knowledge/fault.h"

const struct fault *signal_fault(int signal); // NULL for any other
