// The present state of a run in Prometheus's text format. docs/metrics.md lists the metrics.
#pragma once
#include "base/buffer.h"
#include "finding/finding.h"
#include "model/model.h"

void report_prometheus(struct buffer *out, const struct model *model, const struct verdict *verdict);
