// The way in for a process that cannot open the supervisor's memfd, as in a user namespace or a rootless container.
#pragma once
#include "schema/wire.h"

// Makes a slot as a System V segment of this process's own. NULL if the registry is not there or is not this run's.
// Nothing is read from the slot until registry_announce, which must follow.
struct wire_slot *registry_make_slot(int registry_id, const char *token);
void registry_announce(void);
