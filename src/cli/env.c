#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/strings.h"
#include "base/version.h"
#include "cli/cli.h"
#include "cli/env_print.h"
#include "cli/output.h"
#include "probe/process.h"
#include "record/environment/environment.h"
#include "record/nvml/health.h"
#include "schema/names.h"
#include "schema/names_env.h"
#include "schema/names_nvml.h"

// Without persistence mode, the driver takes a second or two to wake each GPU.
static const double NVML_PATIENCE = 10, SHIM_PATIENCE = 3;

static const char USAGE[] =
    "usage: gpuwhy env [OPTIONS]\n\n"
    "Describes this machine for a GPU job: its GPUs and who is on them, the driver, toolkits, memory limits and\n"
    "Python packages. Says of each mismatch whether it is fatal or harmless. No package is imported.\n\n"
    "  --python PATH    the interpreter, or environment folder, to describe (default: python on the PATH)\n"
    "  --format FORMAT  text (the default), json, or markdown, which leaves out user and host names\n";

struct survey {
    struct model *model;
    int processes, series;
    struct arena arena;
};

static void put_fact(void *model, const char *key, const char *value) {
    model_put(model, &(struct row){ROW_FACT, .fact = {0, key, value}});
}

static void put_figure(struct survey *survey, const char *metric, int process, int device, double value) {
    int id = ++survey->series;
    model_put(survey->model,
              &(struct row){ROW_SERIES, .series = {.id = id, .process = process, .device = device, .metric = metric}});
    model_put(survey->model, &(struct row){ROW_SAMPLE, .sample = {id, 0, value, value, value}});
}

static void put_process(struct survey *survey, int device, const struct gpu_process *listed) {
    struct buffer arguments = {0};
    file_read(&arguments, PATH_MAX, "/proc/%d/cmdline", listed->pid);
    char *name = arguments.length ? process_short_name(arguments.data, arguments.length) : NULL;
    char *user = process_user(listed->pid);
    struct row_process row = {.id = ++survey->processes,
                              .pid = listed->pid,
                              .ended = NAN,
                              .exit_code = -1,
                              .user = user,
                              .name = name ? name : "a process outside this container"};
    model_put(survey->model, &(struct row){ROW_PROCESS, .process = row});
    put_figure(survey, METRIC_GPU_PROCESS_BYTES, row.id, device, listed->bytes);
    free(user);
    free(name);
    buffer_free(&arguments);
}

static void survey_gpus(struct survey *survey, struct nvml_watch *watch) {
    struct model *model = survey->model;
    const struct gpu_inventory *inventory = nvml_watch_inventory(watch, NVML_PATIENCE);
    const char *problem = inventory ? inventory->problem : "NVML has not answered: the driver or a GPU may be stuck";
    put_fact(model, FACT_NVML_STATE, problem ? problem : "ok");
    if (problem) return;
    int cuda = inventory->cuda_version;
    if (*inventory->driver) put_fact(model, FACT_NVML_DRIVER, inventory->driver);
    if (cuda) put_fact(model, FACT_NVML_CUDA, arena_printf(&survey->arena, "%d.%d", cuda / 1000, cuda % 1000 / 10));
    uint64_t readable = 0;
    for (int i = 0; i < inventory->count; i++) readable |= (uint64_t)inventory->gpus[i].is_readable << i;
    int lost = 0;
    for (int i = 0; i < inventory->count; i++) lost += inventory->gpus[i].is_lost;
    if (lost) put_fact(model, FACT_NVML_LOST, arena_printf(&survey->arena, "%d", lost));
    nvml_watch_ask(watch, (struct nvml_question){readable, .utilizations = readable, .healths = readable});
    const struct nvml_round *round = nvml_watch_answer(watch, NVML_PATIENCE);
    for (int i = 0; i < inventory->count; i++) {
        const struct gpu *gpu = &inventory->gpus[i];
        if (!gpu->is_readable) continue;
        model_put(model, &(struct row){ROW_DEVICE,
                                       .device = {i, gpu->uuid, gpu->name, gpu->total_bytes, gpu->compute_capability}});
        if (!round) continue;
        const struct gpu_reading *reading = &round->readings[i];
        put_figure(survey, METRIC_GPU_USED, 0, i, reading->used_bytes);
        put_figure(survey, METRIC_GPU_RESERVED, 0, i, gpu->reserved_bytes);
        put_figure(survey, METRIC_GPU_UTILIZATION, 0, i, round->utilization[i]);
        struct health_figures health = health_figures_of(round, i);
        for (size_t j = 0; j < COUNT_OF(health.items); j++)
            put_figure(survey, health.items[j].metric, 0, i, health.items[j].value);
        for (size_t j = 0; j < reading->processes.count; j++) put_process(survey, i, &reading->processes.items[j]);
    }
}

// NULL, with a complaint, if the user named one that is not there.
static const char *named_interpreter(struct arena *arena, const char *name) {
    struct stat status;
    bool is_folder = stat(name, &status) == 0 && S_ISDIR(status.st_mode);
    const char *path =
        is_folder ? arena_printf(arena, "%s/bin/python", name) : find_program(arena, getenv("PATH"), name);
    if (path && access(path, X_OK) == 0) return path;
    complain("--python: cannot run %s: %s", path ? path : name, path ? strerror(errno) : "it is not on the PATH");
    return NULL;
}

static bool survey_software(struct survey *survey, const char *named) {
    struct arena *arena = &survey->arena;
    const char *interpreter = named ? named_interpreter(arena, named) : find_program(arena, getenv("PATH"), "python");
    if (named && !interpreter) return false;
    if (!interpreter) interpreter = find_program(arena, getenv("PATH"), "python3");
    struct fact_sink sink = {put_fact, survey->model};
    struct python_env python = {0};
    if (interpreter) {
        interpreter = python_behind_shim(arena, interpreter, SHIM_PATIENCE);
        python_env_add_interpreter(&python, interpreter);
        environment_of_python(sink, interpreter, &python);
    }
    environment_of_toolkits(sink, &python);
    bool is_python = python.version != NULL;
    python_env_free(&python);
    if (named && !is_python) complain("--python: %s is not a Python 3 interpreter", named);
    return is_python || !named;
}

static bool describe(const char *python, void (*print)(FILE *out, const struct model *model)) {
    struct nvml_watch *watch = nvml_watch_start();
    struct survey survey = {.model = model_new()};
    struct fact_sink sink = {put_fact, survey.model};
    put_fact(survey.model, FACT_VERSION, GPUWHY_VERSION);
    environment_of_machine(sink, getpid());
    environment_of_variables(sink, getpid());
    struct output output;
    bool is_done = survey_software(&survey, python) && output_open(&output, NULL);
    if (is_done) {
        survey_gpus(&survey, watch);
        print(output.stream, survey.model);
        is_done = output_close(&output);
    }
    nvml_watch_stop(watch);
    model_free(survey.model);
    arena_free(&survey.arena);
    return is_done;
}

int command_env(int argc, char **argv) {
    static const struct option OPTIONS[] = {{"python", required_argument, NULL, 'p'},
                                            {"format", required_argument, NULL, 'f'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    const char *python = NULL, *format = "text";
    opterr = 0;
    for (int option; (option = getopt_long(argc, argv, ":h", OPTIONS, NULL)) != -1;) {
        if (option == 'p') {
            python = optarg;
        } else if (option == 'f') {
            format = optarg;
        } else if (option == 'h') {
            fputs(USAGE, stdout);
            return 0;
        } else {
            complain_of_option(option, argv);
            return EXIT_BAD_CALL;
        }
    }
    if (optind < argc) {
        complain("env takes no arguments, and was given '%s'; see `gpuwhy env --help`", argv[optind]);
        return EXIT_BAD_CALL;
    }
    if (text_is(format, "text")) return describe(python, env_print_text) ? 0 : EXIT_BAD_CALL;
    if (text_is(format, "json")) return describe(python, env_print_json) ? 0 : EXIT_BAD_CALL;
    if (text_is(format, "markdown")) return describe(python, env_print_markdown) ? 0 : EXIT_BAD_CALL;
    complain("--format must be text, json or markdown, not '%s'", format);
    return EXIT_BAD_CALL;
}
