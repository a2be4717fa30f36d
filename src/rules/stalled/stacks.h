// Lists a recording's threads and tasks: at its stalls, at each death, or else at its end.
#pragma once
#include "finding/stacks.h"
#include "model/model.h"

void list_stacks(const struct model *model, bool is_live, struct stack_listing *listing); // adds to it
