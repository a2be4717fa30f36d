#include <getopt.h>
#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "cli/cli.h"
#include "cli/many.h"
#include "cli/output.h"
#include "report/compare/print.h"
#include "schema/names.h"
#include "verdict/verdict.h"

enum { MOST_RUNS = 100 };
static const struct judge_options WHOLE_RUN = {.from = NAN, .to = NAN};

static const char USAGE[] = "usage: gpuwhy compare [OPTIONS] RECORDING RECORDING...\n\n"
                            "Sets runs side by side, and says of each later one whether it fixed the first,\n"
                            "and whether it is faster. A folder of recordings is one run.\n"
                            "A run is named by its `gpuwhy run --label`, else by its file.\n\n"
                            "  --format FORMAT    text (the default), json or markdown\n"
                            "  -o, --output FILE  write there instead of to standard output\n";

struct runs {
    size_t count;
    struct compared_run compared[MOST_RUNS];
    struct model *models[MOST_RUNS];
    struct verdict verdicts[MOST_RUNS];
    struct private_names hidden;
    struct arena names;
};

static const char *plain_name(const struct compared_run *run) {
    const char *label = model_fact(run->model, 0, FACT_LABEL);
    return *or_empty(label) ? label : path_name(run->path);
}

// Runs that would share a name get their position as well.
static void name_runs(struct runs *runs) {
    for (size_t i = 0; i < runs->count; i++) {
        const char *name = plain_name(&runs->compared[i]);
        size_t namesakes = 0;
        for (size_t j = 0; j < runs->count; j++) namesakes += text_is(name, plain_name(&runs->compared[j]));
        runs->compared[i].name = namesakes > 1 ? arena_printf(&runs->names, "%s (%zu)", name, i + 1) : name;
    }
}

static void hide_names(void *hidden, const struct model *model) {
    private_names_add_run(hidden, model);
}

// A folder has one verdict. Its figures are those of the recording with the worst finding, or else of the first.
static struct model *load_folder(struct runs *runs, char *path, struct verdict *verdict, struct error *error) {
    if (!judge_many(&path, 1, WHOLE_RUN, (struct model_visitor){hide_names, &runs->hidden}, verdict, error))
        return NULL;
    const char *worst = verdict->findings.count ? finding_text(verdict->findings.items[0], "recording") : NULL;
    return model_load(worst ? worst : verdict->first_recording, error);
}

static bool load_run(struct runs *runs, char *path) {
    struct error error;
    size_t at = runs->count++;
    bool is_folder = are_many(&path, 1);
    struct model *model = runs->models[at] =
        is_folder ? load_folder(runs, path, &runs->verdicts[at], &error) : model_load(path, &error);
    if (!model) {
        complain("%s", error.text);
        return false;
    }
    if (!is_folder) judge_run(model, WHOLE_RUN, &runs->verdicts[at]);
    private_names_add_run(&runs->hidden, model);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';) path[--length] = '\0';
    runs->compared[at] = (struct compared_run){.path = path, .model = model, .verdict = &runs->verdicts[at]};
    return true;
}

static bool print_runs(struct runs *runs, const char *format, const char *path) {
    struct output output;
    if (!output_open(&output, path)) return false;
    name_runs(runs);
    comparison_make(runs->compared, runs->count);
    if (text_is(format, "json"))
        comparison_json(output.stream, runs->compared, runs->count);
    else if (text_is(format, "markdown"))
        comparison_markdown(output.stream, &runs->hidden, runs->compared, runs->count);
    else
        comparison_text(output.stream, text_style_for(output.stream), runs->compared, runs->count);
    comparison_free(runs->compared, runs->count);
    return output_close(&output);
}

static bool compare(const char *format, const char *path, char **recordings, int count) {
    struct runs *runs = xcalloc(1, sizeof *runs);
    bool is_good = true;
    for (int i = 0; i < count && is_good; i++) is_good = load_run(runs, recordings[i]);
    is_good = is_good && print_runs(runs, format, path);
    for (size_t i = 0; i < runs->count; i++) {
        verdict_free(&runs->verdicts[i]);
        model_free(runs->models[i]);
    }
    private_names_free(&runs->hidden);
    arena_free(&runs->names);
    free(runs);
    return is_good;
}

int command_compare(int argc, char **argv) {
    struct output_options options = {.format = "text"};
    int status = parse_output_options(argc, argv, USAGE, &options);
    if (status >= 0) return status;
    int count = argc - optind;
    if (!text_is(options.format, "text") && !text_is(options.format, "json") && !text_is(options.format, "markdown"))
        complain("--format takes text, json or markdown, not '%s'", options.format);
    else if (count < 2)
        complain("name at least two recordings; see `gpuwhy compare --help`");
    else if (count > MOST_RUNS)
        complain("compare takes at most %d recordings, not %d", MOST_RUNS, count);
    else if (compare(options.format, options.path, argv + optind, count))
        return 0;
    return EXIT_BAD_CALL;
}
