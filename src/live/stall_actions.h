// What is done about a stall: its stacks are recorded, and on request a command is run and the job is ended.
#pragma once
#include "finding/finding.h"

struct stall_actions {
    double kill_after; // seconds of alarm; NAN for never
    bool is_alarmed, is_in_doubt;
    double alarmed_at;
};

struct stall_step {
    bool wants_stacks, wants_kill;
    char *finding; // as JSON, when an alarm has just begun; to be freed
};

struct stall_step stall_actions_update(struct stall_actions *actions, const struct verdict *verdict, double now);
