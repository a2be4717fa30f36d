#include "report/stacks.h"

#include <getopt.h>
#include <math.h>

#include "cli/cli.h"
#include "cli/many.h"
#include "cli/output.h"
#include "cli/target.h"
#include "rules/stalled/stacks.h"

static const char USAGE[] =
    "usage: gpuwhy stacks [--format text|json] PID|RECORDING...\n\n"
    "Prints every thread and asyncio task, with its Python and native frames and what it waits for. Like stacks are\n"
    "printed once. For a PID, they are those of the process and its descendants now, which are not stopped. For\n"
    "recordings, or a folder of them, they are those at each stall and death, or else at the end.\n";

static void add_recording(void *listing, const struct model *model) {
    list_stacks(model, false, listing);
}

static bool gather(char **arguments, int count, struct stack_listing *listing, struct error *error) {
    int id = count == 1 ? pid_in_argument(arguments[0]) : 0, pid = id ? find_target(id, error) : 0;
    if (pid) list_stacks_now(pid, listing);
    if (id) return pid;
    struct verdict verdict = {0};
    if (!judge_many(arguments, count, (struct judge_options){.from = NAN, .to = NAN},
                    (struct model_visitor){add_recording, listing}, &verdict, error))
        return false;
    for (size_t i = 0; i < verdict.not_checked.count; i++)
        if (text_ends(verdict.not_checked.items[i].what, ".gpuwhy"))
            verdict_not_checked(&listing->words, verdict.not_checked.items[i].what, "%s",
                                verdict.not_checked.items[i].why);
    verdict_free(&verdict);
    return true;
}

static bool print_stacks(char **arguments, int count, bool as_json) {
    struct stack_listing listing = {0};
    struct error error;
    struct output output;
    bool is_done = gather(arguments, count, &listing, &error);
    if (!is_done) complain("%s", error.text);
    is_done = is_done && output_open(&output, NULL);
    if (is_done && as_json) stacks_print_json(output.stream, &listing);
    if (is_done && !as_json) stacks_print_text(output.stream, text_style_for(output.stream), &listing);
    is_done = is_done && output_close(&output);
    stack_listing_free(&listing);
    return is_done;
}

int command_stacks(int argc, char **argv) {
    static const struct option OPTIONS[] = {
        {"format", required_argument, NULL, 'f'}, {"help", no_argument, NULL, 'h'}, {0}};
    const char *format = "text";
    opterr = 0;
    for (int option; (option = getopt_long(argc, argv, ":h", OPTIONS, NULL)) != -1; format = optarg) {
        if (option == 'f') continue;
        if (option == 'h') fputs(USAGE, stdout);
        if (option != 'h') complain_of_option(option, argv);
        return option == 'h' ? 0 : EXIT_BAD_CALL;
    }
    if (!text_is(format, "text") && !text_is(format, "json"))
        complain("--format must be text or json, not '%s'", format);
    else if (optind == argc)
        complain("name a process or a recording; see `gpuwhy stacks --help`");
    else if (print_stacks(argv + optind, argc - optind, text_is(format, "json")))
        return 0;
    return EXIT_BAD_CALL;
}
