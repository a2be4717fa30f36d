#include "report/export/export.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/strings.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "verdict/verdict.h"

static const char USAGE[] =
    "usage: gpuwhy export --format FORMAT -o PATH RECORDING\n\n"
    "Writes a recording for another tool. A PATH of - is standard output.\n\n"
    "formats:\n"
    "  perfetto    counters, steps and findings, for Perfetto (Trace Event JSON)\n"
    "  pprof       live bytes by stack, at each process's peak\n"
    "  speedscope  where each thread's time went\n"
    "  csv         every sample, a row each\n"
    "  smonitor    the .npy arrays of Opticks' smonitor, one per process and GPU, in the folder PATH;\n"
    "              a PATH that ends in .npy is the file's name, or the start of the files' names\n";

static bool write_with(void (*export)(FILE *, const struct model *), const struct model *model, const char *path) {
    struct output output;
    if (!output_open(&output, path)) return false;
    export(output.stream, model);
    return output_close(&output);
}

static bool write_csv(const struct model *model, const char *path) {
    return write_with(export_csv, model, path);
}

static bool write_speedscope(const struct model *model, const char *path) {
    return write_with(export_speedscope, model, path);
}

static bool write_perfetto(const struct model *model, const char *path) {
    struct output output;
    struct verdict verdict = {0};
    if (!output_open(&output, path)) return false;
    judge_run(model, (struct judge_options){.from = NAN, .to = NAN}, &verdict);
    export_perfetto(output.stream, model, &verdict);
    verdict_free(&verdict);
    return output_close(&output);
}

static bool write_pprof(const struct model *model, const char *path) {
    struct output output;
    if (!output_open(&output, path)) return false;
    if (export_pprof(output.stream, model)) return output_close(&output);
    complain("cannot compress the profile");
    output_discard(&output);
    return false;
}

static bool names_one_array(const char *path) {
    return text_ends(path, ".npy") || text_is(path, "-");
}

static const char *array_path(struct arena *arena, const char *path, const smonitor_files *files, size_t position) {
    if (names_one_array(path) && files->count == 1) return path;
    const struct smonitor_file *file = &files->items[position];
    int earlier = 0; // a long run may use a pid twice
    for (size_t i = 0; i < position; i++)
        earlier += files->items[i].process->row.pid == file->process->row.pid && files->items[i].device == file->device;
    const char *start = names_one_array(path) ? arena_printf(arena, "%.*s", (int)(strlen(path) - strlen(".npy")), path)
                                              : arena_printf(arena, "%s/smonitor", path);
    return arena_printf(arena, "%s-%d-gpu%d%s.npy", start, file->process->row.pid, file->device,
                        earlier ? arena_printf(arena, "-%d", earlier + 1) : "");
}

// All the files are written before any takes its name.
static bool write_arrays(const struct model *model, const char *path, const smonitor_files *files) {
    struct arena arena = {0};
    struct output *outputs = arena_alloc(&arena, files->count, sizeof *outputs);
    bool is_good = true;
    for (size_t i = 0; i < files->count && is_good; i++) {
        is_good = output_open(&outputs[i], array_path(&arena, path, files, i));
        if (is_good) export_smonitor(outputs[i].stream, model, files->items[i]);
        is_good = is_good && output_flush(&outputs[i]);
    }
    for (size_t i = 0; i < files->count; i++) {
        is_good = is_good && output_close(&outputs[i]);
        output_discard(&outputs[i]);
    }
    arena_free(&arena);
    return is_good;
}

static bool write_smonitor(const struct model *model, const char *path) {
    smonitor_files files = smonitor_files_of(model);
    bool is_good = false, made_folder = false;
    if (!files.count)
        complain("the recording holds no GPU memory figures for any process, so there is nothing to write");
    else if (text_is(path, "-") && files.count > 1)
        complain("there are %zu arrays to write, so -o must name a folder", files.count);
    else if (!names_one_array(path) && !(made_folder = mkdir(path, 0777) == 0) && errno != EEXIST)
        complain("cannot make the folder %s: %s", path, strerror(errno));
    else
        is_good = write_arrays(model, path, &files);
    if (!is_good && made_folder) rmdir(path);
    free(files.items);
    return is_good;
}

static const struct format {
    const char *name;
    bool (*write)(const struct model *model, const char *path);
} FORMATS[] = {{"perfetto", write_perfetto},
               {"pprof", write_pprof},
               {"speedscope", write_speedscope},
               {"csv", write_csv},
               {"smonitor", write_smonitor}};

static bool export_recording(const struct format *format, const char *recording, const char *path) {
    struct error error;
    struct model *model = model_load(recording, &error);
    if (!model) {
        complain("%s", error.text);
        return false;
    }
    bool is_written = format->write(model, path);
    model_free(model);
    return is_written;
}

int command_export(int argc, char **argv) {
    struct output_options options = {0};
    int status = parse_output_options(argc, argv, USAGE, &options);
    if (status >= 0) return status;
    const struct format *format = NULL;
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
        if (text_is(options.format, FORMATS[i].name)) format = &FORMATS[i];
    if (!options.format)
        complain("export needs --format: perfetto, pprof, speedscope, csv or smonitor");
    else if (!format)
        complain("--format takes perfetto, pprof, speedscope, csv or smonitor, not '%s'", options.format);
    else if (!options.path)
        complain("export needs -o PATH");
    else if (argc - optind != 1)
        complain("name one recording; see `gpuwhy export --help`");
    else if (export_recording(format, argv[optind], options.path))
        return 0;
    return EXIT_BAD_CALL;
}
