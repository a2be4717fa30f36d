// A process's sites, gathered by the line that users would blame.
#pragma once
#include "analysis/trend.h"

#define KIND_BIT(kind) (1U << (kind))
_Static_assert(SITE_KIND_COUNT <= 32, "a set of kinds must fit in an unsigned");
#define PRIVATE_KINDS (KIND_BIT(SITE_HEAP) | KIND_BIT(SITE_PYTHON_OBJECTS) | KIND_BIT(SITE_MAPPING))
#define HOST_KINDS (PRIVATE_KINDS | KIND_BIT(SITE_PINNED) | KIND_BIT(SITE_SHARED_MEMORY))

struct line_total {
    const struct site *site; // the line's largest; NULL for no holder
    double amount, site_amount;
    double most_blocks; // sampled ones, live at once
};

struct top_lines {
    struct line_total first, second;
    double total;
};

enum measure {
    BY_BYTES,
    BY_COUNT,
    BY_RESIZING, // for one buffer that is replaced by a larger one, now and then or all the time: it has no floor
};

// Ranked by how fast their floors rose, per second.
struct top_lines lines_by_growth(const struct model *model, const struct process *process, unsigned kinds,
                                 enum measure measure, const struct trend *trend);
// Ranked by the most bytes that they held.
struct top_lines lines_by_size(const struct model *model, const struct process *process, unsigned kinds, double from,
                               double to);

const struct series *host_series(const struct model *model, const struct process *process, const char *metric);
