// Turns rows into changes to the tables.
#pragma once
#include "store/samples.h"

void insert_batch(struct database *database, struct samples *samples, struct batch *batch);
