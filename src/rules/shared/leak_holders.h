// What a leak's holders add to its finding, and what their limits say of it.
#pragma once
#include "rules/shared/leak_text.h"

// Growth in a container that fits when full is no leak. Takes that out of the leak's rates, and if nothing of note is
// left, excuses it. `seconds` is the time until memory runs out. Gives the reason in full if there was any such growth.
const char *discount_bounded_growth(const struct rule_context *context, struct leak *leak, double seconds);

// Sets `kept_by` and the fix, or notes why no holder was found. `seconds` is NAN if unknown.
void describe_holders(const struct rule_context *context, const struct leak *leak, double seconds,
                      struct finding *finding);
