// A recording in other tools' formats. docs/reports.md describes each.
#pragma once
#include <stdio.h>

#include "finding/finding.h"
#include "model/model.h"

void export_csv(FILE *out, const struct model *model);
void export_perfetto(FILE *out, const struct model *model, const struct verdict *verdict);
void export_speedscope(FILE *out, const struct model *model);
bool export_pprof(FILE *out, const struct model *model); // false if it could not be compressed

// The job's processes on each device that they used: a file each.
struct smonitor_file {
    const struct process *process;
    int device;
};

typedef LIST(struct smonitor_file) smonitor_files;

smonitor_files smonitor_files_of(const struct model *model); // release with free(files.items)
void export_smonitor(FILE *out, const struct model *model, struct smonitor_file file);
