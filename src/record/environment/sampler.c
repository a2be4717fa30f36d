// Records the machine and the Python environment once, and what each process has loaded as it goes.
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/strings.h"
#include "knowledge/frameworks.h"
#include "knowledge/installed.h"
#include "probe/gpu/fatbin.h"
#include "probe/symbols/origin.h"
#include "record/environment/environment.h"
#include "record/recorder.h"
#include "schema/names_env.h"

enum { LONGEST_MAPS = 16 << 20, LONGEST_LIBRARY_LIST = 4096, MOST_FILES_SEEN = 1 << 16 };
// A process loads libraries mostly at its start, so it is read again after a share of its age.
static const double SHARE_OF_AGE = 0.25, LONGEST_INTERVAL = 60, CPU_SHARE = 0.005, CPU_IN_HAND = 0.25;
static const double GATHER_AT = 0.3;

// What a mapped file is, worked out once for the whole job.
enum { FILE_SEEN = 1, FILE_GPU_LIBRARY = 2, FILE_OWN_KERNELS = 4, FILE_FRAMEWORK_SHIFT = 3 };

struct state {
    int pid; // the process whose limits and variables are the job's
    bool has_machine, has_python;
    char *interpreter; // of the first process that runs Python, or the first that loads a framework
    bool is_interpreter_final;
    struct python_env python;
    struct map files;
    struct buffer maps;
    double cpu_in_hand, last_tick;
    size_t next_member;
};

struct loaded {
    unsigned execs, frameworks;
    uint64_t virtual_bytes;
    double first_read, next_read;
    struct buffer libraries;
    struct map kernel_files;
    struct architectures architectures;
};

struct addressee {
    struct recorder *recorder;
    int process;
};

static void put_fact(void *context, const char *key, const char *value) {
    const struct addressee *to = context;
    record_fact(to->recorder, to->process, key, "%s", value);
}

#define SINK(recorder, process) ((struct fact_sink){put_fact, &(struct addressee){recorder, process}})

// By the path that it was started by, since /proc/PID/exe has left the virtual environment. NULL for another program.
static char *interpreter_of(const struct member *member) {
    struct arena arena = {0};
    struct buffer command = {0};
    char link[32], program[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/%d/exe", member->row.pid);
    const char *path = NULL;
    if (readlink(link, program, sizeof program - 1) > 0 && text_starts(path_name(program), "python")) {
        file_read(&command, PATH_MAX, "/proc/%d/cmdline", member->row.pid);
        if (text_starts(path_name(command.data), "python"))
            path = find_program(&arena, process_variable(&arena, member->row.pid, "PATH"), command.data);
        if (path && *path != '/')
            path = member->directory ? arena_printf(&arena, "%s/%s", member->directory, path) : NULL;
        if (!path || access(path, X_OK) != 0) path = program;
    }
    char *result = xstrdup(path);
    buffer_free(&command);
    arena_free(&arena);
    return result;
}

static void gather(struct recorder *recorder, struct state *state) {
    bool is_new_python = state->interpreter && !state->has_python;
    if (is_new_python) {
        python_env_add_interpreter(&state->python, state->interpreter);
        environment_of_python(SINK(recorder, 0), state->interpreter, &state->python);
    }
    if (!state->has_machine) environment_of_machine(SINK(recorder, 0), state->pid);
    if (!state->has_machine || (is_new_python && python_env_find(&state->python, "nvidia-cuda-nvcc*")))
        environment_of_toolkits(SINK(recorder, 0), &state->python);
    state->has_machine = true;
    state->has_python |= is_new_python;
}

// The folder of packages that a file is in; "" if there is none.
static const char *site_of(struct arena *arena, const char *path) {
    const char *end = strstr(path, "-packages/");
    return end ? arena_printf(arena, "%.*s-packages", (int)(end - path), path) : "";
}

static void note_framework(struct recorder *recorder, struct state *state, const struct member *member,
                           const struct framework *framework, const char *path) {
    struct arena arena = {0};
    char *interpreter = interpreter_of(member);
    bool is_python = interpreter != NULL;
    if (is_python && (!state->is_interpreter_final || !text_is(interpreter, state->interpreter))) {
        if (!state->is_interpreter_final) state->has_python = false; // the run's facts describe this one
        python_env_free(&state->python);
        python_env_add_site(&state->python, site_of(&arena, path));
        python_env_add_interpreter(&state->python, interpreter);
        free(state->interpreter);
        state->interpreter = xstrdup(interpreter);
        state->is_interpreter_final = true;
    }
    free(interpreter);
    struct fact_sink sink = SINK(recorder, member->row.id);
    if (!is_python || !environment_of_framework(sink, framework->key, &state->python)) {
        const char *sibling =
            arena_printf(&arena, "%.*s%s", (int)(path_name(path) - path), path, or_empty(framework->cuda_sibling));
        const char *build = !framework->cuda_sibling     ? BUILD_OTHER
                            : access(sibling, F_OK) == 0 ? BUILD_CUDA
                                                         : BUILD_CPU;
        fact_put(sink, FACT_BUILD, framework->key, build);
    }
    arena_free(&arena);
}

static uint64_t classify(struct state *state, const char *path) {
    uint64_t key = hash_text(0, path), kind = map_get(&state->files, key);
    if (kind) return kind;
    kind = FILE_SEEN;
    if (is_listed(path_name(path), GPU_LIBRARIES)) kind |= FILE_GPU_LIBRARY;
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
        if (is_listed(path, FRAMEWORKS[i]->core_files)) kind |= 1U << (FILE_FRAMEWORK_SHIFT + i);
    if (origin_is_user_module(path) && fatbin_read_file(path, &(struct architectures){0})) kind |= FILE_OWN_KERNELS;
    if (state->files.count >= MOST_FILES_SEEN) map_free(&state->files);
    map_set(&state->files, key, kind);
    return kind;
}

static void note_kernels(struct recorder *recorder, const struct member *member, struct loaded *loaded,
                         const char *path) {
    if (map_get(&loaded->kernel_files, hash_text(0, path))) return;
    if (!loaded->kernel_files.count) record_fact(recorder, member->row.id, FACT_KERNELS_FILE, "%s", path);
    map_set(&loaded->kernel_files, hash_text(0, path), 1);
    struct buffer text = {0};
    fatbin_read_file(path, &loaded->architectures);
    architectures_text(&text, &loaded->architectures);
    record_fact(recorder, member->row.id, FACT_ARCHITECTURES, "%s", buffer_text(&text));
    buffer_free(&text);
}

static void note_file(struct recorder *recorder, struct state *state, const struct member *member, const char *path) {
    struct loaded *loaded = member->sampler_state[SAMPLER_ENVIRONMENT];
    struct buffer *libraries = &loaded->libraries;
    uint64_t kind = classify(state, path);
    if (kind & FILE_GPU_LIBRARY && !text_has(libraries->data, path_name(path)) &&
        libraries->length < LONGEST_LIBRARY_LIST)
        buffer_printf(libraries, "%s%s", libraries->length ? " " : "", path_name(path));
    if (kind & FILE_OWN_KERNELS) note_kernels(recorder, member, loaded, path);
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++) {
        if (!(kind >> (FILE_FRAMEWORK_SHIFT + i) & 1) || loaded->frameworks >> i & 1) continue;
        loaded->frameworks |= 1U << i;
        note_framework(recorder, state, member, FRAMEWORKS[i], path);
    }
}

static void read_maps(struct recorder *recorder, struct state *state, const struct member *member) {
    if (!file_read(&state->maps, LONGEST_MAPS, "/proc/%d/maps", member->row.pid) || !state->maps.length) return;
    char *rest = NULL;
    for (char *line = strtok_r(state->maps.data, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *permissions = strchr(line, ' '), *path = strchr(line, '/');
        if (path && text_starts(permissions, " r-x")) note_file(recorder, state, member, path);
    }
    const struct loaded *loaded = member->sampler_state[SAMPLER_ENVIRONMENT];
    if (loaded->libraries.length) record_fact(recorder, member->row.id, FACT_LIBRARIES, "%s", loaded->libraries.data);
    if (!state->interpreter) state->interpreter = interpreter_of(member);
}

static void visit(struct recorder *recorder, struct state *state, struct member *member) {
    struct loaded *loaded = member->sampler_state[SAMPLER_ENVIRONMENT];
    bool is_new = !loaded || loaded->execs != member->execs;
    if (!loaded) loaded = member->sampler_state[SAMPLER_ENVIRONMENT] = xcalloc(1, sizeof *loaded);
    if (is_new)
        loaded->first_read = recorder->now;
    else if (recorder->now < loaded->next_read || loaded->virtual_bytes == member->virtual_bytes)
        return;
    loaded->execs = member->execs;
    loaded->virtual_bytes = member->virtual_bytes;
    loaded->next_read = recorder->now + fmin((recorder->now - loaded->first_read) * SHARE_OF_AGE, LONGEST_INTERVAL);
    double before = clock_thread_cpu();
    read_maps(recorder, state, member);
    state->cpu_in_hand -= clock_thread_cpu() - before;
}

static void tick(struct recorder *recorder) {
    struct state *state = recorder->sampler_state[SAMPLER_ENVIRONMENT];
    state->cpu_in_hand = fmin(state->cpu_in_hand + (recorder->now - state->last_tick) * CPU_SHARE, CPU_IN_HAND);
    state->last_tick = recorder->now;
    for (size_t i = 0; i < recorder->members.count && state->cpu_in_hand > 0; i++)
        visit(recorder, state, recorder->members.items[state->next_member++ % recorder->members.count]);
    if (recorder->now >= GATHER_AT) gather(recorder, state);
}

static void open_sampler(struct recorder *recorder) {
    struct state *state = recorder->sampler_state[SAMPLER_ENVIRONMENT] = xcalloc(1, sizeof *state);
    state->cpu_in_hand = CPU_IN_HAND;
    bool is_inherited = !recorder->attached || !recorder->members.count;
    state->pid = is_inherited ? getpid() : recorder->members.items[0]->row.pid;
    environment_of_variables(SINK(recorder, 0), state->pid);
}

static void member_left(struct recorder *recorder, struct member *member) {
    (void)recorder;
    struct loaded *loaded = member->sampler_state[SAMPLER_ENVIRONMENT];
    if (!loaded) return;
    buffer_free(&loaded->libraries);
    map_free(&loaded->kernel_files);
    free(loaded);
}

static void close_sampler(struct recorder *recorder) {
    struct state *state = recorder->sampler_state[SAMPLER_ENVIRONMENT];
    gather(recorder, state);
    python_env_free(&state->python);
    map_free(&state->files);
    buffer_free(&state->maps);
    free(state->interpreter);
    free(state);
}

const struct sampler environment_sampler = {open_sampler, tick, member_left, close_sampler};
