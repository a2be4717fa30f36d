#include "record/environment/identity.h"

#include <stdio.h>

#include "base/strings.h"
#include "probe/environment/rank.h"
#include "schema/names.h"

static void record_facts(struct recorder *recorder, int process, struct job_identity identity) {
    if (identity.rank != NO_RANK) record_fact(recorder, process, FACT_RANK, "%d", identity.rank);
    if (identity.world_size) record_fact(recorder, process, FACT_WORLD_SIZE, "%d", identity.world_size);
    if (identity.launcher) record_fact(recorder, process, FACT_LAUNCHER, "%s", identity.launcher);
    if (identity.job_id) record_fact(recorder, process, FACT_JOB_ID, "%.200s", identity.job_id);
}

static struct job_identity identity_of_run(const struct recorder *recorder, struct buffer *environment) {
    if (!recorder->attached || !recorder->members.count) return own_job_identity();
    return job_identity_of(recorder->members.items[0]->row.pid, environment);
}

void record_identity(struct recorder *recorder) {
    struct buffer environment = {0};
    record_facts(recorder, 0, identity_of_run(recorder, &environment));
    buffer_free(&environment);
}

// A rank's children inherit its variables. Where the parent is gone, nothing says that the rank is the child's own.
static bool is_inherited(const struct recorder *recorder, const struct member *member, struct job_identity identity) {
    struct buffer environment = {0};
    struct job_identity above = member->row.parent ? identity : identity_of_run(recorder, &environment);
    for (size_t i = 0; i < recorder->members.count; i++) {
        const struct row_process *other = &recorder->members.items[i]->row;
        if (other->id != member->row.parent) continue;
        struct job_identity parent = job_identity_of(other->pid, &environment);
        if (environment.length) above = parent;
    }
    buffer_free(&environment);
    return above.rank == identity.rank && text_is(above.launcher, identity.launcher);
}

static void record_as_rank(struct recorder *recorder, struct member *member, struct job_identity identity) {
    char name[32];
    snprintf(name, sizeof name, "rank %d", identity.rank);
    record_name(recorder, member, name);
    record_facts(recorder, member->row.id, identity);
}

void record_learnt_rank(struct recorder *recorder, struct member *member, int rank, int size) {
    if (!member->has_rank) record_as_rank(recorder, member, (struct job_identity){.rank = rank, .world_size = size});
    member->has_rank = true;
}

void record_member_identity(struct recorder *recorder, struct member *member) {
    struct buffer environment = {0};
    struct job_identity identity = job_identity_of(member->row.pid, &environment);
    member->has_rank |= identity.rank != NO_RANK;
    if (identity.rank != NO_RANK && !is_inherited(recorder, member, identity)) {
        record_as_rank(recorder, member, identity);
    }
    buffer_free(&environment);
}
