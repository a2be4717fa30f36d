// Serves Prometheus metrics over HTTP. Clients are answered by another thread from a page made in advance, so none of
// them can delay sampling.
#pragma once
#include "base/error.h"
#include "finding/finding.h"
#include "model/model.h"

struct metrics;

// The address is [HOST:]PORT, and loopback unless it names a host. NULL on failure. The job inherits nothing of it.
struct metrics *metrics_open(const char *address, struct error *error);
// Both take NULL for the metrics. The verdict may be NULL too.
void metrics_publish(struct metrics *metrics, const struct model *model, const struct verdict *verdict);
void metrics_close(struct metrics *metrics);
