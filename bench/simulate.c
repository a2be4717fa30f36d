// Records an imagined training job on a simulated clock, through the real writer and the real live model.
//
//     simulate FOLDER RECORDINGS SECONDS TICKS PROCESSES SITES BUSY_SITES
//
// Each recording is one rank. At every tick 25 series of each process change, and 3 of each busy site. In the last
// rank, one site leaks.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/map.h"
#include "base/units.h"
#include "model/model.h"
#include "schema/names.h"
#include "schema/names_host.h"
#include "schema/names_nvml.h"
#include "store/writer.h"

enum { PROCESS_SERIES = 25, STACK_DEPTH = 20, DEVICES = 8, RANKS_PER_HOST = 8 };

struct shape {
    int recordings, ticks, processes, sites, busy_sites;
    double seconds;
};

struct run {
    struct shape shape;
    struct writer *writer;
    struct model *model;
    bool leaks;
    double now;
    int tick, last_series;
};

static void put(const struct run *run, struct row row) {
    writer_put(run->writer, &row);
    model_put(run->model, &row);
}

static void put_number(const struct run *run, const char *key, const char *prefix, long number) {
    char text[64];
    snprintf(text, sizeof text, "%s%ld", prefix, number);
    put(run, (struct row){ROW_FACT, .fact = {0, key, text}});
}

static void put_stack(const struct run *run, int id) {
    int frames[STACK_DEPTH];
    for (int depth = 0; depth < STACK_DEPTH; depth++) {
        frames[depth] = (id - 1) * STACK_DEPTH + depth + 1;
        struct frame frame = {"forward",           "/home/user/project/model.py",
                              "x = self.layer(x)", .line = frames[depth],
                              .is_python = true,   .is_user = true};
        put(run, (struct row){ROW_FRAME, .frame = {frames[depth], frame}});
    }
    put(run, (struct row){ROW_STACK, .stack = {id, STACK_DEPTH, frames}});
}

static void put_start(const struct run *run, int rank) {
    put_number(run, FACT_RANK, "", rank);
    put_number(run, FACT_WORLD_SIZE, "", run->shape.recordings);
    put_number(run, FACT_HOST, "node", rank / RANKS_PER_HOST);
    put_number(run, FACT_STARTED, "", 1700000000);
    put_number(run, FACT_HOST_LIMIT, "", 1L << 40);
    put(run, (struct row){ROW_FACT, .fact = {0, FACT_NVML_STATE, "ok"}});
    for (int i = 0; i < DEVICES; i++) put(run, (struct row){ROW_DEVICE, .device = {i, "GPU-0", "GPU", 80 * GIB, 90}});
    for (int i = 1; i <= run->shape.sites; i++) put_stack(run, i);
    for (int id = 1; id <= run->shape.processes; id++) {
        put(run, (struct row){ROW_PROCESS, .process = {id, 1000 + id, id > 1, true, true, 0, NAN, -1, 0, "train.py",
                                                       "python train.py", "user"}});
        for (int i = 1; i <= run->shape.sites; i++)
            put(run, (struct row){ROW_SITE, .site = {(id - 1) * run->shape.sites + i, id, id % DEVICES, i, SITE_TENSOR,
                                                     "pytorch", NULL, false}});
    }
}

// Series are numbered in the order in which each tick visits them. The value wavers by up to `noise`.
static void put_sample(struct run *run, struct row_series key, double value, double noise) {
    key.id = ++run->last_series;
    if (!run->tick) put(run, (struct row){ROW_SERIES, .series = key});
    if (run->tick && !noise && !value) return;
    double low = floor(value), chance = (double)(hash_number((uint64_t)key.id, (uint64_t)run->tick) % 1024) / 1024;
    value = floor(value + noise * chance);
    put(run, (struct row){ROW_SAMPLE, .sample = {key.id, run->now, value, key.site ? low : value,
                                                 key.site ? floor(low + noise) : value}});
}

static void put_process_samples(struct run *run, int id) {
    int device = id % DEVICES;
    double leaked = run->leaks && id == 1 ? 30 * GIB * run->now / run->shape.seconds : 0;
    const struct {
        const char *metric;
        int device;
        double value, noise;
    } known[] = {{METRIC_CPU_SECONDS, NO_DEVICE, run->now, 0.5},
                 {METRIC_LAUNCHES, NO_DEVICE, run->now * 5000, 1},
                 {METRIC_HOST_RESIDENT, NO_DEVICE, 3 * GIB, 8 * MIB},
                 {METRIC_HOST_FOOTPRINT, NO_DEVICE, 2 * GIB, 8 * MIB},
                 {METRIC_GPU_PROCESS_BYTES, device, 6 * GIB + leaked, 2 * MIB},
                 {METRIC_DRIVER_BYTES, device, 5 * GIB + leaked, 2 * MIB},
                 {METRIC_TORCH_RESERVED, device, 5 * GIB + leaked, 2 * MIB},
                 {METRIC_TORCH_ALLOCATED, device, 3 * GIB + leaked, GIB}};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        put_sample(run, (struct row_series){0, id, 0, known[i].device, known[i].metric}, known[i].value,
                   known[i].noise);
    for (int i = COUNT_OF(known); i < PROCESS_SERIES; i++)
        put_sample(run, (struct row_series){0, id, 0, i, "other"}, 5 * GIB, MIB);

    for (int i = 0; i < run->shape.sites; i++) {
        int site = (id - 1) * run->shape.sites + i + 1;
        double busy = i < run->shape.busy_sites, extra = i ? 0 : leaked;
        put_sample(run, (struct row_series){0, id, site, device, METRIC_SITE_BYTES}, busy * 64 * MIB + extra,
                   busy * 32 * MIB);
        put_sample(run, (struct row_series){0, id, site, device, METRIC_SITE_COUNT}, busy * 64 + extra / MIB,
                   busy * 32);
        put_sample(run, (struct row_series){0, id, site, device, METRIC_SITE_CREATED}, busy * run->now * 1000, busy);
    }
}

static void put_tick(struct run *run) {
    run->last_series = 0;
    for (int i = 0; i < DEVICES; i++) {
        double leaked = run->leaks && i == 1 ? 30 * GIB * run->now / run->shape.seconds : 0;
        put_sample(run, (struct row_series){0, 0, 0, i, METRIC_GPU_USED}, 48 * GIB + leaked, 2 * MIB);
        put_sample(run, (struct row_series){0, 0, 0, i, METRIC_GPU_UTILIZATION}, 1, 0);
    }
    for (int id = 1; id <= run->shape.processes; id++) put_process_samples(run, id);
    put(run, (struct row){ROW_CLOCK, .clock = run->now});
}

static void put_end(const struct run *run) {
    for (int id = 1; id <= run->shape.processes; id++) {
        struct row row = {ROW_PROCESS, .process = model_process(run->model, id)->row};
        row.process.ended = run->now;
        row.process.exit_code = 0;
        put(run, row);
    }
    put_number(run, FACT_FINISHED, "", 1);
}

static bool record(const char *folder, struct shape shape, int rank, struct error *error) {
    char *path = xprintf("%s/rank%d.gpuwhy", folder, rank);
    struct run run = {.shape = shape, .writer = writer_open(path, true, error), .leaks = rank == shape.recordings - 1};
    free(path);
    if (!run.writer) return false;
    run.model = model_new();
    put_start(&run, rank);
    for (double flushed = 0; run.tick <= shape.ticks; run.tick++) {
        run.now = shape.seconds * run.tick / shape.ticks;
        put_tick(&run);
        // In real time the writer is done with each second before the next has passed.
        if (shape.recordings == 1 && run.now >= flushed + 1) {
            writer_flush(run.writer);
            flushed = run.now;
        }
    }
    put_end(&run);
    model_free(run.model);
    return writer_close(run.writer, error);
}

static int whole(const char *text) {
    return (int)strtol(text, NULL, 10);
}

int main(int argc, char **argv) {
    if (argc != 8) {
        fputs("usage: simulate FOLDER RECORDINGS SECONDS TICKS PROCESSES SITES BUSY_SITES\n", stderr);
        return 2;
    }
    struct shape shape = {whole(argv[2]), whole(argv[4]), whole(argv[5]),
                          whole(argv[6]), whole(argv[7]), whole(argv[3])};
    struct error error;
    for (int rank = 0; rank < shape.recordings; rank++) {
        if (record(argv[1], shape, rank, &error)) continue;
        fprintf(stderr, "simulate: %s\n", error.text);
        return 1;
    }
    return 0;
}
