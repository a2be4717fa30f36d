#include <getopt.h>
#include <math.h>

#include "base/strings.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "detect/detect.h"
#include "report/json.h"
#include "report/text.h"

static const char USAGE[] =
    "usage: gpuwhy report [OPTIONS] RECORDING...\n\n"
    "Gives the verdict on a recording. Several recordings, or a folder of them, are judged as one job.\n\n"
    "  --format FORMAT    text, json, markdown or html; without it, by the ending of FILE, else text\n"
    "  -o, --output FILE  write there instead of to standard output\n"
    "  --from SECONDS     judge growth from this time on, instead of from the end of warm-up\n"
    "  --to SECONDS       judge growth up to this time, instead of up to teardown\n";

static void write_text(FILE *out, const struct model *model, const struct verdict *verdict) {
    report_text(out, text_style_for(out), model, verdict);
}

static const struct format {
    const char *name, *ending;
    void (*write)(FILE *out, const struct model *model, const struct verdict *verdict);
} FORMATS[] = {
    {"text", ".txt", write_text},
    {"json", ".json", report_json},
};

static const struct format *choose_format(const char *name, const char *path) {
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
        if (name ? text_is(name, FORMATS[i].name) : text_ends(path, FORMATS[i].ending)) return &FORMATS[i];
    if (!name) return &FORMATS[0];
    complain("--format takes text, json, markdown or html, not '%s'", name);
    return NULL;
}

static bool write_report(const struct format *format, const char *path, const struct model *model,
                         const struct verdict *verdict) {
    struct output output;
    if (!output_open(&output, path)) return false;
    format->write(output.stream, model, verdict);
    return output_close(&output);
}

static bool report(const struct format *format, const char *path, struct detect_options options, char **recordings,
                   int count) {
    (void)count;
    struct error error;
    struct verdict verdict = {0};
    struct model *model = model_load(recordings[0], &error);
    if (!model) {
        complain("%s", error.text);
        return false;
    }
    detect(model, options, &verdict);
    bool is_written = write_report(format, path, model, &verdict);
    verdict_free(&verdict);
    model_free(model);
    return is_written;
}

int command_report(int argc, char **argv) {
    enum { FORMAT = 256, FROM, TO };
    static const struct option OPTIONS[] = {{"format", required_argument, NULL, FORMAT},
                                            {"output", required_argument, NULL, 'o'},
                                            {"from", required_argument, NULL, FROM},
                                            {"to", required_argument, NULL, TO},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    const char *format_name = NULL, *path = NULL;
    struct detect_options options = {.from = NAN, .to = NAN};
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
    else if (report(format, path, options, argv + optind, argc - optind))
        return 0;
    return EXIT_BAD_CALL;
}
