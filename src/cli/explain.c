#include "report/explain.h"
#include "base/strings.h"
#include "cli/cli.h"
#include "cli/output.h"

static const char USAGE[] =
    "usage: gpuwhy explain [ID[/CAUSE]]\n\n"
    "Describes a kind of finding, such as gpu-leak: how it is judged, its causes and their fixes.\n"
    "With a cause, such as gpu-leak/stream, describes that alone. With nothing, lists them all.\n";

int command_explain(int argc, char **argv) {
    if (argc > 2) {
        complain("explain takes one finding; see `gpuwhy explain --help`");
        return EXIT_BAD_CALL;
    }
    struct output output;
    struct error error;
    if (!output_open(&output, NULL)) return EXIT_BAD_CALL;
    if (argc == 1) {
        explain_list(output.stream, text_style_for(output.stream));
    } else if (text_is(argv[1], "--help") || text_is(argv[1], "-h")) {
        fputs(USAGE, output.stream);
    } else if (!explain_finding(output.stream, text_style_for(output.stream), argv[1], &error)) {
        complain("%s", error.text);
        return EXIT_BAD_CALL;
    }
    return output_close(&output) ? 0 : EXIT_BAD_CALL;
}
