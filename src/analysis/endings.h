// How and when the job's processes ended, and at whose hand.
#pragma once
#include "rules/rule.h"

// The process's latest event of this kind, or NULL.
const struct row_event *last_event(const struct process *process, const char *kind);
// When it died. A parent may reap long after, and the ticks are coarse, so its own last words count where it left any.
double time_of_death(const struct model *model, const struct process *process);
int fatal_signal(const struct process *process); // 0 if none is known
bool has_failed(const struct process *process);  // by a signal or with a status other than 0
bool job_has_failed(const struct model *model);
// The call by which a process of the job sent it this signal (0: any) shortly before it died. NULL if there is none.
const struct row_event *sent_by_job(const struct model *model, const struct process *victim, int signal);
const char *process_label(struct verdict *verdict, const struct process *process); // "train.py (pid 4121)"
