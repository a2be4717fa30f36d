// Says what has become of the alarms that were announced while the job ran.
#pragma once
#include "finding/finding.h"
#include "model/model.h"

// A leak is known by its line. A job has one stall at a time, and its idle GPU is the same news as its lines vary.
bool alert_is_of(const struct row_alert *alert, const struct finding *finding);
// NULL if the verdict still raises it, alone or as part of another alarm. The text is the verdict's.
const char *alert_withdrawal(const struct verdict *verdict, const struct row_alert *alert);
void settle_alerts(const struct model *model, struct verdict *verdict);
