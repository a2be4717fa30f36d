// The array that the Opticks project's smonitor writes and its analysis reads: NumPy's .npy, uint64, shape (N, 8).
#include <endian.h>
#include <math.h>
#include <stdlib.h>

#include "report/export/export.h"
#include "report/figures/job.h"
#include "schema/names.h"
#include "schema/names_nvml.h"

enum { COLUMNS = 8, HEADER_BYTES = 128, MOST_ROWS_FILLED_IN = 20000 };

typedef LIST(double) time_list;

smonitor_files smonitor_files_of(const struct model *model) {
    smonitor_files files = {0};
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        for (size_t j = 0; j < model->devices.count && process->row.in_job; j++) {
            int device = model->devices.items[j].index;
            const struct series *bytes = process_gpu_bytes(model, process, device);
            if (bytes && series_high(bytes, 0, model->duration) > 0 && model_series(model, METRIC_GPU_USED, 0, device))
                *LIST_PUSH(&files) = (struct smonitor_file){process, device};
        }
    }
    return files;
}

// A recording keeps only changes, whereas smonitor polls. A line fitted to its rows needs the still times too.
static time_list times_of(const struct series *bytes, double end) {
    time_list times = {0};
    double step = fmax(1, (end - bytes->points.items[0].time) / MOST_ROWS_FILLED_IN);
    for (size_t i = 0; i < bytes->points.count; i++) {
        const struct point *point = &bytes->points.items[i];
        double next = i + 1 < bytes->points.count ? point[1].time : end;
        for (int filled = 0;
             point->value > 0 && filled <= MOST_ROWS_FILLED_IN && (!filled || point->time + filled * step < next);
             filled++)
            *LIST_PUSH(&times) = point->time + filled * step;
    }
    return times;
}

static double processes_on(const struct model *model, int device, double time) {
    double count = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        count += time <= process_last_moment(process) && series_at(process_gpu_bytes(model, process, device), time) > 0;
    }
    return count;
}

static void put_header(FILE *out, size_t rows) {
    static const char MAGIC[] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, HEADER_BYTES - 10, 0};
    char *description = xprintf("{'descr': '<u8', 'fortran_order': False, 'shape': (%zu, %d), }", rows, COLUMNS);
    fwrite(MAGIC, 1, sizeof MAGIC, out);
    fprintf(out, "%-*s\n", (int)(HEADER_BYTES - sizeof MAGIC - 1), description);
    free(description);
}

void export_smonitor(FILE *out, const struct model *model, struct smonitor_file file) {
    const struct series *bytes = process_gpu_bytes(model, file.process, file.device);
    const struct series *device_used = model_series(model, METRIC_GPU_USED, 0, file.device);
    double started = fmax(model_fact_number(model, 0, FACT_STARTED), 0),
           total = model_device(model, file.device)->total_bytes;
    time_list times = times_of(bytes, process_end(model, file.process));
    put_header(out, times.count);
    for (size_t i = 0; i < times.count; i++) {
        double time = times.items[i], used = series_at(device_used, time);
        double row[COLUMNS] = {(started + time) * 1e6,
                               file.device,
                               total - used,
                               total,
                               used,
                               file.process->row.pid,
                               series_at(bytes, time),
                               processes_on(model, file.device, time)};
        for (int column = 0; column < COLUMNS; column++) {
            uint64_t value = htole64((uint64_t)fmin(fmax(round(row[column]), 0), 0x1p63)); // unknown becomes 0
            fwrite(&value, sizeof value, 1, out);
        }
    }
    free(times.items);
}
