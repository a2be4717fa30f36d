// How and when the job's processes ended, and at whose hand.
#pragma once
#include "model/model.h"

// The process's latest event of this kind, or NULL.
const struct row_event *last_event(const struct process *process, const char *kind);
// When it died. A parent may reap long after, and the ticks are coarse, so its own last words count where it left any.
double time_of_death(const struct model *model, const struct process *process);
int fatal_signal(const struct process *process); // 0 if none is known
bool has_failed(const struct process *process);  // by a signal or with a status other than 0
// The signals with which launchers and people end a process are no failure of its own.
bool is_own_failure(int exit_code, int signal);
// It failed no later than so many seconds after this time, so what happened then may be why.
bool failed_within(const struct model *model, const struct process *process, double time, double seconds);
// Likewise, and the job had not been told to stop.
bool gave_up_within(const struct model *model, const struct process *process, double time, double seconds);
bool job_has_failed(const struct model *model);
bool job_failed_within(const struct model *model, double time, double seconds);
// The call by which a process of the job sent it this signal (0: any) shortly before it died. NULL if there is none.
const struct row_event *sent_by_job(const struct model *model, const struct process *victim, int signal);
// The time at which the job was first told to stop (Ctrl-C, a scheduler's SIGTERM); NAN if it never was.
double told_to_stop_at(const struct model *model);
int stop_signal(const struct model *model); // by which it was; 0 if it never was
