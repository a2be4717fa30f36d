// What the leak detectors share.
#pragma once
#include "rules/rule.h"

// NAN unless something grows and the room is known.
double seconds_to_full(double free_bytes, double bytes_per_second);

// A final verdict takes the trend as it is. A live alert waits for a minute of it, unless memory will run out sooner.
bool growth_has_lasted(const struct rule_context *context, const struct trend *trend, double seconds_left);

// Sets the finding's span and its fitted line, which reports draw over this series of the model.
void growth_set_fit(struct verdict *verdict, struct finding *finding, const struct series *series,
                    const struct trend *trend);
