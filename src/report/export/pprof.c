// Live memory by stack, in the gzipped profile.proto of github.com/google/pprof. Teardown frees everything, so each
// process is taken at its peak.
#include <math.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/map.h"
#include "base/printable.h"
#include "base/strings.h"
#include "report/export/export.h"
#include "report/export/protobuf.h"
#include "report/figures/job.h"
#include "report/figures/sites.h"
#include "schema/names.h"

// Field numbers, by message.
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION, PROFILE_STRING };
enum { PROFILE_TIME = 9, PROFILE_DEFAULT_TYPE = 14 };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum { MAPPING_ID = 1, MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_FILES, MAPPING_HAS_LINES };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };

enum column { GPU_BYTES, HOST_BYTES, OBJECTS, COLUMN_COUNT };

static const char *const COLUMNS[COLUMN_COUNT][2] = {{"gpu", "bytes"}, {"host", "bytes"}, {"objects", "count"}};

struct profile {
    const struct model *model;
    struct buffer message;
    struct map strings, locations; // from a hash to one more than the index, and to the id
    bool has_gpu_bytes;
};

static uint64_t string_index(struct profile *profile, const char *text) {
    uint64_t key = hash_text(0, text);
    if (!map_get(&profile->strings, key)) {
        struct buffer printable = {0};
        printable_add(&printable, text);
        protobuf_take(&profile->message, PROFILE_STRING, &printable);
        map_set(&profile->strings, key, profile->strings.count + 1);
    }
    return map_get(&profile->strings, key) - 1;
}

// Each location has a function of its own with the same id; pprof merges functions by name.
static uint64_t location_id(struct profile *profile, const struct frame *frame) {
    char *name = frame->function ? xstrdup(frame->function)
                                 : xprintf("%s+0x%llx", path_name(frame->module), (unsigned long long)frame->offset);
    uint64_t name_index = string_index(profile, name),
             file_index = string_index(profile, frame->file ? frame->file : frame->module);
    uint64_t line_number = frame->line > 0 ? (uint64_t)frame->line : 0;
    uint64_t key = hash_number(hash_number(hash_number(0, name_index), file_index), line_number);
    free(name);
    if (map_get(&profile->locations, key)) return map_get(&profile->locations, key);
    uint64_t id = profile->locations.count + 1;
    map_set(&profile->locations, key, id);
    struct buffer function = {0}, location = {0}, line = {0};
    protobuf_number(&function, FUNCTION_ID, id);
    protobuf_number(&function, FUNCTION_NAME, name_index);
    protobuf_number(&function, FUNCTION_FILE, file_index);
    protobuf_take(&profile->message, PROFILE_FUNCTION, &function);
    protobuf_number(&line, LINE_FUNCTION, id);
    protobuf_number(&line, LINE_NUMBER, line_number);
    protobuf_number(&location, LOCATION_ID, id);
    protobuf_number(&location, LOCATION_MAPPING, 1);
    protobuf_take(&location, LOCATION_LINE, &line);
    protobuf_take(&profile->message, PROFILE_LOCATION, &location);
    return id;
}

static void add_label(struct profile *profile, struct buffer *sample, const char *key, const char *text) {
    struct buffer label = {0};
    protobuf_number(&label, LABEL_KEY, string_index(profile, key));
    protobuf_number(&label, LABEL_TEXT, string_index(profile, text));
    protobuf_take(sample, SAMPLE_LABEL, &label);
}

static void add_sample(struct profile *profile, const struct process *process, const struct site *site,
                       const uint64_t *values) {
    static const struct frame NO_STACK = {.function = "(no stack)"};
    struct buffer sample = {0};
    struct stack stack = model_stack(profile->model, site->row.stack);
    for (size_t i = 0; i < stack.count; i++)
        protobuf_number(&sample, SAMPLE_LOCATION, location_id(profile, stack.frames[i]));
    if (!stack.count) protobuf_number(&sample, SAMPLE_LOCATION, location_id(profile, &NO_STACK));
    for (int column = 0; column < COLUMN_COUNT; column++) protobuf_number(&sample, SAMPLE_VALUE, values[column]);
    char pid[16];
    snprintf(pid, sizeof pid, "%d", process->row.pid);
    add_label(profile, &sample, "kind", site_kind_name(site->row.kind));
    add_label(profile, &sample, "process", process->row.name);
    add_label(profile, &sample, "pid", pid);
    protobuf_take(&profile->message, PROFILE_SAMPLE, &sample);
    profile->has_gpu_bytes |= values[GPU_BYTES] > 0;
}

// A pool is left out for what is in it, and so are Python's arenas once the objects in them are followed.
static const struct series *series_for(const struct site *site, enum column column, bool sees_objects) {
    enum site_memory memory = site_memory(site);
    if (memory == MEMORY_POOL || (site->row.kind == SITE_PYTHON_ARENA && sees_objects)) return NULL;
    if (column == OBJECTS) return memory == MEMORY_HOST ? NULL : site->count;
    return memory != MEMORY_NONE && (memory == MEMORY_HOST) == (column == HOST_BYTES) ? site->bytes : NULL;
}

static double time_of_peak(const struct process *process, enum column column, bool sees_objects) {
    struct series_total total = {0};
    for (size_t i = 0; i < process->sites.count; i++)
        total_add(&total, series_for(process->sites.items[i], column, sees_objects), process);
    struct series sum = total_finish(&total);
    struct point peak = {0};
    for (size_t i = 0; i < sum.points.count; i++)
        if (sum.points.items[i].value >= peak.value) peak = sum.points.items[i];
    free(sum.points.items);
    return peak.time;
}

static void add_process(struct profile *profile, const struct process *process) {
    bool sees_objects = false;
    for (size_t i = 0; i < process->sites.count; i++)
        sees_objects |= process->sites.items[i]->row.kind == SITE_PYTHON_OBJECTS;
    double times[COLUMN_COUNT];
    for (int column = 0; column < COLUMN_COUNT; column++) times[column] = time_of_peak(process, column, sees_objects);
    for (size_t i = 0; i < process->sites.count; i++) {
        const struct site *site = process->sites.items[i];
        uint64_t values[COLUMN_COUNT];
        for (int column = 0; column < COLUMN_COUNT; column++)
            values[column] =
                (uint64_t)fmin(fmax(series_at(series_for(site, column, sees_objects), times[column]), 0), 0x1p62);
        if (values[GPU_BYTES] || values[HOST_BYTES] || values[OBJECTS]) add_sample(profile, process, site, values);
    }
}

static void add_header(struct profile *profile) {
    string_index(profile, ""); // the format wants it first
    for (int column = 0; column < COLUMN_COUNT; column++) {
        struct buffer type = {0};
        protobuf_number(&type, TYPE_NAME, string_index(profile, COLUMNS[column][0]));
        protobuf_number(&type, TYPE_UNIT, string_index(profile, COLUMNS[column][1]));
        protobuf_take(&profile->message, PROFILE_SAMPLE_TYPE, &type);
    }
    struct buffer mapping = {0}; // says that names are resolved, so that pprof looks for no binary
    protobuf_number(&mapping, MAPPING_ID, 1);
    for (int field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_LINES; field++) protobuf_number(&mapping, field, 1);
    protobuf_take(&profile->message, PROFILE_MAPPING, &mapping);
    double started = model_fact_number(profile->model, 0, FACT_STARTED);
    if (started > 0 && started < 9e9) protobuf_number(&profile->message, PROFILE_TIME, (uint64_t)(started * 1e9));
}

static bool write_gzipped(FILE *out, const struct buffer *message) {
    enum { GZIP_WINDOW_BITS = 15 + 16, MEMORY_LEVEL = 8 };
    z_stream stream = {.next_in = (Bytef *)message->data, .avail_in = (uInt)message->length};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) !=
        Z_OK)
        return false;
    int status = Z_OK;
    while (status == Z_OK) {
        Bytef chunk[16384];
        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        status = deflate(&stream, Z_FINISH);
        fwrite(chunk, 1, sizeof chunk - stream.avail_out, out);
    }
    deflateEnd(&stream);
    return status == Z_STREAM_END;
}

bool export_pprof(FILE *out, const struct model *model) {
    struct profile profile = {.model = model};
    add_header(&profile);
    for (size_t i = 0; i < model->processes.count; i++) add_process(&profile, model->processes.items[i]);
    protobuf_number(&profile.message, PROFILE_DEFAULT_TYPE,
                    string_index(&profile, COLUMNS[profile.has_gpu_bytes ? GPU_BYTES : HOST_BYTES][0]));
    bool is_written = write_gzipped(out, &profile.message);
    buffer_free(&profile.message);
    map_free(&profile.strings);
    map_free(&profile.locations);
    return is_written;
}
