// The way in for a process that cannot open the supervisor's memfd, as in a user namespace or a rootless container.
#pragma once
#include "wire/wire.h"

// Makes a slot as a System V segment of this process's own. NULL if the lobby is not there or is not this run's.
// Nothing is read from the slot until lobby_announce, which must follow.
struct wire_slot *lobby_make_slot(int lobby_id, const char *token);
void lobby_announce(void);
