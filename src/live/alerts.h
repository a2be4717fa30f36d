// Announces each alarm once while the job runs, and withdraws it when it no longer holds. Both go in the recording.
#pragma once
#include "base/buffer.h"
#include "finding/finding.h"
#include "schema/rows.h"

// All zeros but the sink is a fresh one.
struct alerts {
    struct row_sink sink;
    LIST(struct alert) raised;
    struct buffer waiting; // text that is held back while a program has the screen
    bool has_shown_doubt;
};

void alerts_update(struct alerts *alerts, const struct verdict *verdict, double now);
void alerts_free(struct alerts *alerts);
