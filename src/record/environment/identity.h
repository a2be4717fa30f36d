// Records which ranks of which job a recording holds, so that it can be merged with the others.
#pragma once
#include "record/recorder.h"

// Once, when the job's first process is a member.
void record_identity(struct recorder *recorder);
// When a member is first seen, and after each exec. A process that a launcher inside the job gave a rank of its own
// is named after it, and has FACT_RANK and its like as its own facts.
void record_member_identity(struct recorder *recorder, struct member *member);
// For a process that no launcher gave a rank.
void record_learnt_rank(struct recorder *recorder, struct member *member, int rank, int size);
