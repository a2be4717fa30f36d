#include "cli/output_name.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/strings.h"
#include "probe/environment/rank.h"

static void add_plain(struct buffer *name, const char *text) {
    for (; *text; text++) buffer_add(name, isalnum((unsigned char)*text) || strchr("-_.", *text) ? text : "_", 1);
}

static void add_host(struct buffer *name) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    add_plain(name, *host ? host : "host");
}

// Containers can agree in host name, pid and time, so the name ends in chance.
static void add_default(struct buffer *name) {
    char date[32] = "";
    struct tm local;
    time_t now = time(NULL);
    if (localtime_r(&now, &local)) strftime(date, sizeof date, "%Y%m%d-%H%M%S", &local);
    buffer_printf(name, "%s-", date);
    add_host(name);
    int rank = own_job_identity().rank;
    if (rank != NO_RANK) buffer_printf(name, "-rank%d", rank);

    struct buffer random = {0};
    file_read(&random, 64, "/proc/sys/kernel/random/uuid");
    uint64_t chance = hash_number(hash_text((uint64_t)getpid(), random.data), (uint64_t)(clock_monotonic() * 1e9));
    buffer_printf(name, "-%08x.gpuwhy", (unsigned)chance);
    buffer_free(&random);
}

// `at` points to the q, and is left at the closing brace.
static bool add_variable(struct buffer *name, const char **at, struct error *error) {
    const char *close = strchr(*at, '}');
    if ((*at)[1] != '{' || !close || close == *at + 2) return fail(error, "in -o, %%q needs a name: %%q{VARIABLE}");
    struct buffer variable = {0};
    buffer_add(&variable, *at + 2, (size_t)(close - *at - 2));
    const char *value = getenv(variable.data);
    if (value)
        buffer_add_text(name, value);
    else
        fail(error, "-o uses %%q{%s}, but that variable is not set", variable.data);
    buffer_free(&variable);
    *at = close;
    return value != NULL;
}

static bool add_field(struct buffer *name, const char **at, struct error *error) {
    struct job_identity identity = own_job_identity();
    switch (**at) {
    case '%':
        buffer_add_text(name, "%");
        return true;
    case 'h':
        add_host(name);
        return true;
    case 'p':
        buffer_printf(name, "%d", (int)getpid());
        return true;
    case 'r':
        if (identity.rank == NO_RANK)
            return fail(error, "-o uses %%r, but no launcher gave gpuwhy a rank; start gpuwhy with srun, mpirun or "
                               "torchrun --no-python, or use %%h and %%p");
        buffer_printf(name, "%d", identity.rank);
        return true;
    case 'j':
        if (!identity.job_id) return fail(error, "-o uses %%j, but no launcher gave gpuwhy a job id");
        add_plain(name, identity.job_id);
        return true;
    case 'q':
        return add_variable(name, at, error);
    default:
        return fail(error, "-o has an unknown field '%%%.1s'; there are %%h, %%p, %%r, %%j, %%q{VARIABLE} and %%%%",
                    *at);
    }
}

char *output_name(const char *pattern, struct error *error) {
    struct buffer name = {0};
    bool good = true;
    if (!pattern) add_default(&name);
    for (const char *at = or_empty(pattern); good && *at; at++) {
        if (*at != '%') {
            buffer_add(&name, at, 1);
            continue;
        }
        at++;
        good = add_field(&name, &at, error);
    }
    if (good && !name.length) good = fail(error, "-o needs a file name");
    if (!good) buffer_free(&name);
    return name.data;
}
