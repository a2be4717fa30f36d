// Tells the user in mid-run of each alarm, once, and again when it is over.
#pragma once
#include "finding/finding.h"

struct alerts {
    LIST(struct alert) raised;
};

void alerts_update(struct alerts *alerts, const struct verdict *verdict, double now);
void alerts_free(struct alerts *alerts);
