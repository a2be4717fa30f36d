// Tells the user in mid-run of each alarm, once, and again when it is over.
#pragma once
#include "finding/finding.h"

struct alerts {
    LIST(struct alert) raised;
    bool has_shown_doubt; // a stall that may be none is shown once in a run
};

void alerts_update(struct alerts *alerts, const struct verdict *verdict, double now);
void alerts_free(struct alerts *alerts);
