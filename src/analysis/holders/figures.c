#include "analysis/holders/figures.h"

#include <math.h>

#include "base/strings.h"
#include "schema/names_heap.h"

const struct series *heap_reads(const struct model *model, const struct process *process) {
    return model_series(model, METRIC_HEAP_READS, process->row.id, NO_DEVICE);
}

double nearest_read(const struct model *model, const struct process *process, double time) {
    const struct series *reads = heap_reads(model, process);
    double nearest = NAN;
    for (size_t i = 0; reads && i < reads->points.count; i++)
        if (!(fabs(nearest - time) < fabs(reads->points.items[i].time - time))) nearest = reads->points.items[i].time;
    return nearest;
}

static double amount(const struct holder *holder, enum resource resource, double time) {
    return fmax(series_at(holder->amounts[resource], time), 0);
}

double holder_host_bytes(const struct holder *holder, double time) {
    return amount(holder, RESOURCE_HOST, time) + amount(holder, RESOURCE_SHARED, time) +
           amount(holder, RESOURCE_PINNED, time);
}

double holder_gpu_bytes(const struct holder *holder, double time) {
    return amount(holder, RESOURCE_GPU, time);
}

enum holder_form holder_form_of(const struct holder *holder) {
    return holder_form_named(holder->row.form);
}

bool holder_is_item(const struct holder *holder) {
    const char *path = holder->row.path;
    return (text_ends(path, "]") && !text_ends(path, "']")) || text_ends(path, ".keys()");
}

bool holder_descends_from(const struct holder *holder, const struct holder *ancestor) {
    while (holder && holder != ancestor) holder = holder->parent;
    return holder != NULL;
}
