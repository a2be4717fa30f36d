#include <getopt.h>
#include <math.h>

#include "base/strings.h"
#include "cli/cli.h"
#include "cli/many.h"
#include "cli/output.h"
#include "report/html/html.h"
#include "report/json.h"
#include "report/markdown.h"
#include "report/text.h"
#include "verdict/verdict.h"

static const char USAGE[] =
    "usage: gpuwhy report [OPTIONS] RECORDING...\n\n"
    "Gives the verdict on a recording. Several recordings, or a folder of them, are judged as one job.\n\n"
    "  --format FORMAT    text, json, markdown or html; without it, by the ending of FILE, else text\n"
    "  -o, --output FILE  write there instead of to standard output\n"
    "  --from TIME        judge growth from this time on, instead of from the end of warm-up\n"
    "  --to TIME          judge growth up to this time, instead of up to teardown\n"
    "  --why-not          also list what was considered and is no alarm, and why\n\n"
    "TIME is in seconds, or has a unit: 90s, 5m, 2h.\n";

struct subject {
    struct model *model; // NULL for several recordings
    struct verdict verdict;
    struct private_names hidden;
};

static void write_text(FILE *out, const struct subject *subject) {
    report_text(out, text_style_for(out), subject->model, &subject->verdict);
}

static void write_json(FILE *out, const struct subject *subject) {
    report_json(out, subject->model, &subject->verdict);
}

static void write_markdown(FILE *out, const struct subject *subject) {
    report_markdown(out, subject->model, &subject->verdict, &subject->hidden);
}

static void write_html(FILE *out, const struct subject *subject) {
    report_html(out, subject->model, &subject->verdict);
}

static const struct format {
    const char *name, *ending;
    void (*write)(FILE *out, const struct subject *subject);
} FORMATS[] = {
    {"text", ".txt", write_text},
    {"json", ".json", write_json},
    {"markdown", ".md", write_markdown},
    {"html", ".html", write_html},
};

static const struct format *choose_format(const char *name, const char *path) {
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
        if (name ? text_is(name, FORMATS[i].name) : text_ends(path, FORMATS[i].ending)) return &FORMATS[i];
    if (!name) return &FORMATS[0];
    complain("--format takes text, json, markdown or html, not '%s'", name);
    return NULL;
}

static void note_names(void *hidden, const struct model *model) {
    private_names_add_run(hidden, model);
}

static bool judge(char **recordings, int count, struct judge_options options, struct subject *subject,
                  struct error *error) {
    if (are_many(recordings, count))
        return judge_many(recordings, count, options, (struct model_visitor){note_names, &subject->hidden},
                          &subject->verdict, error);
    subject->model = model_load(recordings[0], error);
    if (!subject->model) return false;
    if (options.from > subject->model->duration)
        return fail(error, "--from is past the end of the recording, which is %.1f seconds long",
                    subject->model->duration);
    note_names(&subject->hidden, subject->model);
    judge_run(subject->model, options, &subject->verdict);
    return true;
}

static bool report(const struct format *format, const char *path, struct judge_options options, bool why_not,
                   char **recordings, int count) {
    struct subject subject = {0};
    struct output output;
    struct error error;
    bool is_good = judge(recordings, count, options, &subject, &error);
    subject.verdict.shows_excused = why_not;
    if (!is_good) complain("%s", error.text);
    is_good = is_good && output_open(&output, path);
    if (is_good) format->write(output.stream, &subject);
    is_good = is_good && output_close(&output);
    private_names_free(&subject.hidden);
    verdict_free(&subject.verdict);
    if (subject.model) model_free(subject.model);
    return is_good;
}

int command_report(int argc, char **argv) {
    enum { FORMAT = 256, FROM, TO, WHY_NOT };
    static const struct option OPTIONS[] = {{"format", required_argument, NULL, FORMAT},
                                            {"output", required_argument, NULL, 'o'},
                                            {"from", required_argument, NULL, FROM},
                                            {"to", required_argument, NULL, TO},
                                            {"why-not", no_argument, NULL, WHY_NOT},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    const char *format_name = NULL, *path = NULL;
    struct judge_options options = {.from = NAN, .to = NAN};
    bool why_not = false;
    opterr = 0;
    for (int option; (option = getopt_long(argc, argv, ":o:h", OPTIONS, NULL)) != -1;) {
        switch (option) {
        case FORMAT:
            format_name = optarg;
            break;
        case 'o':
            path = optarg;
            break;
        case FROM:
            if (!parse_seconds("--from", optarg, &options.from)) return EXIT_BAD_CALL;
            break;
        case TO:
            if (!parse_seconds("--to", optarg, &options.to)) return EXIT_BAD_CALL;
            break;
        case WHY_NOT:
            why_not = true;
            break;
        case 'h':
            fputs(USAGE, stdout);
            return 0;
        default:
            complain_of_option(option, argv);
            return EXIT_BAD_CALL;
        }
    }
    const struct format *format = choose_format(format_name, path);
    if (!format) return EXIT_BAD_CALL;
    if (options.from >= options.to)
        complain("--from must be earlier than --to");
    else if (optind == argc)
        complain("name a recording; see `gpuwhy report --help`");
    else if (report(format, path, options, why_not, argv + optind, argc - optind))
        return 0;
    return EXIT_BAD_CALL;
}
