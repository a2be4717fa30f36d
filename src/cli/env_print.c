#include "cli/env_print.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/strings.h"
#include "base/units.h"
#include "probe/process.h"
#include "report/json_values.h"
#include "report/markdown_writer.h"
#include "report/terminal.h"
#include "rules/gpu-unused/mismatches.h"
#include "schema/names.h"
#include "schema/names_env.h"
#include "schema/names_nvml.h"

enum { LABEL_WIDTH = 11 };

struct line {
    const char *label, *text; // the label is "" where the line continues the one above
};

// The description that the text and Markdown formats share.
struct sheet {
    const struct model *model;
    struct verdict words;
    LIST(struct line) lines;
    mismatch_list mismatches;
};

#define TEXT(...) verdict_text(&sheet->words, __VA_ARGS__)

static const char *fact(const struct sheet *sheet, const char *key) {
    return model_fact(sheet->model, 0, key);
}

static double figure(const struct model *model, const char *metric, int process, int device) {
    return series_last(model_series(model, metric, process, device));
}

static bool is_on(const struct process *process, int device) {
    return process->series.count && process->series.items[0]->key.device == device;
}

static void add_line(struct sheet *sheet, const char *label, const char *text) {
    if (*or_empty(text)) *LIST_PUSH(&sheet->lines) = (struct line){label, text};
}

// Appends ", PREFIX part SUFFIX", if there is such a part.
static const char *with(struct sheet *sheet, const char *start, const char *prefix, const char *part,
                        const char *suffix) {
    return part ? TEXT("%s%s%s%s%s", or_empty(start), *or_empty(start) ? ", " : "", prefix, part, suffix) : start;
}

static const char *size(struct sheet *sheet, double bytes) {
    return isnan(bytes) ? NULL : TEXT("%s", bytes_text(bytes).text);
}

static const char *size_fact(struct sheet *sheet, const char *key) {
    return size(sheet, model_fact_number(sheet->model, 0, key));
}

static const char *health_of(struct sheet *sheet, int device) {
    double errors = figure(sheet->model, METRIC_GPU_ECC_ERRORS, 0, device);
    double rows = figure(sheet->model, METRIC_GPU_REMAPPED_ROWS, 0, device);
    const char *text = with(sheet, NULL, "", isnan(errors) ? NULL : TEXT("%.0f", errors), " uncorrectable ECC errors");
    text = with(sheet, text, "", isnan(rows) ? NULL : TEXT("%.0f", rows), " rows remapped");
    return with(sheet, text, "", figure(sheet->model, METRIC_GPU_EXCLUSIVE, 0, device) > 0 ? "exclusive mode" : NULL,
                "");
}

static void describe_gpus(struct sheet *sheet) {
    const struct model *model = sheet->model;
    if (!model->devices.count) add_line(sheet, "GPU", "none");
    for (const struct row_device *gpu = model->devices.items; gpu && gpu < model->devices.items + model->devices.count;
         gpu++) {
        double busy = figure(model, METRIC_GPU_UTILIZATION, 0, gpu->index);
        double used =
            figure(model, METRIC_GPU_USED, 0, gpu->index) - fmax(figure(model, METRIC_GPU_RESERVED, 0, gpu->index), 0);
        const char *text =
            with(sheet, gpu->name, "sm_", gpu->compute_capability ? TEXT("%d", gpu->compute_capability) : NULL, "");
        text = with(sheet, text, "", size(sheet, gpu->total_bytes), "");
        text = with(sheet, text, "", size(sheet, used), " in use");
        add_line(sheet, TEXT("GPU %d", gpu->index),
                 with(sheet, text, "", isnan(busy) ? NULL : TEXT("%.0f", busy * 100), "% busy"));
        add_line(sheet, "", health_of(sheet, gpu->index));
        for (size_t i = 0; i < model->processes.count; i++) {
            const struct process *process = model->processes.items[i];
            if (!is_on(process, gpu->index)) continue;
            text = with(sheet, TEXT("%s, pid %d", process->row.name, process->row.pid), "user ", process->row.user, "");
            add_line(sheet, "", with(sheet, text, "holds ", size(sheet, series_last(process->series.items[0])), ""));
        }
    }
    const char *driver = with(sheet, fact(sheet, FACT_NVML_DRIVER), "for CUDA up to ", fact(sheet, FACT_NVML_CUDA), "");
    add_line(sheet, "Driver",
             driver ? driver : with(sheet, "none that works", "kernel module ", fact(sheet, FACT_KERNEL_DRIVER), ""));
}

// A line for each fact with this prefix.
static void describe_each(struct sheet *sheet, const char *label, const char *prefix, const char *between) {
    for (size_t i = 0; i < sheet->model->facts.count; i++) {
        const struct row_fact *row = &sheet->model->facts.items[i];
        if (!text_starts(row->key, prefix)) continue;
        add_line(sheet, label, TEXT("%s%s%s", row->key + strlen(prefix), between, row->value));
        label = "";
    }
}

static void describe_tool(struct sheet *sheet, const char *name) {
    const char *version = environment_fact(sheet->model, 0, FACT_TOOL_VERSION, name);
    add_line(sheet, name, with(sheet, version, "", environment_fact(sheet->model, 0, FACT_TOOL, name), ""));
}

static void describe_python(struct sheet *sheet) {
    const struct model *model = sheet->model;
    const char *python = with(sheet, fact(sheet, FACT_PYTHON_VERSION), "", fact(sheet, FACT_PYTHON), "");
    add_line(sheet, "Python", python ? python : "none on the PATH");
    const char *label = "Frameworks", *packages = NULL;
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++) {
        const struct framework *framework = FRAMEWORKS[i];
        const char *build = environment_fact(model, 0, FACT_BUILD, framework->key);
        const char *version = framework_version(model, framework);
        const char *cuda = environment_fact(model, 0, FACT_BUILD_CUDA, framework->key);
        if (!build) continue;
        const char *text = version ? TEXT("%s %s", framework->title, version) : framework->title;
        if (text_is(build, BUILD_CUDA))
            text = with(sheet, text, cuda ? "for CUDA " : "for CUDA", or_empty(cuda), "");
        else
            text = with(sheet, text, "", text_is(build, BUILD_CPU) ? "CPU only" : "for another accelerator", "");
        if (framework->architectures.fact)
            text = with(sheet, text, "with code for ", fact(sheet, framework->architectures.fact), "");
        add_line(sheet, label, text);
        label = "";
    }
    for (size_t i = 0; i < model->facts.count; i++) {
        const struct row_fact *row = &model->facts.items[i];
        if (text_starts(row->key, FACT_PACKAGE))
            packages = with(sheet, packages, row->key + strlen(FACT_PACKAGE), "==", row->value);
    }
    add_line(sheet, "Packages", packages);
}

static void describe_machine(struct sheet *sheet) {
    const char *text = with(sheet, fact(sheet, FACT_OS), "", fact(sheet, FACT_KERNEL), "");
    text = with(sheet, text, "", fact(sheet, FACT_LIBC), "");
    add_line(sheet, "System", with(sheet, text, "in ", fact(sheet, FACT_CONTAINER), ""));
    text = with(sheet, fact(sheet, FACT_CPU_MODEL), "", fact(sheet, FACT_CPUS), " usable");
    add_line(sheet, "CPU", with(sheet, text, "a quota of ", fact(sheet, FACT_CPU_LIMIT), ""));
    text = with(sheet, size_fact(sheet, FACT_MEMORY), "", size_fact(sheet, FACT_MEMORY_AVAILABLE), " available");
    text = with(sheet, text, "limited to ", size_fact(sheet, FACT_MEMORY_LIMIT), " by a cgroup");
    text = with(sheet, text, "swap ", size_fact(sheet, FACT_SWAP), "");
    add_line(sheet, "Memory", with(sheet, text, "/dev/shm ", size_fact(sheet, FACT_SHM), ""));
}

static struct sheet sheet_of(const struct model *model) {
    struct sheet sheet = {.model = model};
    describe_gpus(&sheet);
    describe_each(&sheet, "Toolkits", FACT_TOOLKIT, ": CUDA ");
    describe_tool(&sheet, "nvcc");
    describe_tool(&sheet, "ptxas");
    describe_python(&sheet);
    describe_machine(&sheet);
    describe_each(&sheet, "Variables", FACT_VARIABLE, "=");
    add_line(&sheet, "gpuwhy", fact(&sheet, FACT_VERSION));
    sheet.mismatches = find_mismatches(model, &sheet.words);
    return sheet;
}

static void sheet_free(struct sheet *sheet) {
    free(sheet->lines.items);
    free(sheet->mismatches.items);
    verdict_free(&sheet->words);
}

static const char *verdict_word(const struct mismatch *mismatch) {
    return mismatch->is_fatal ? "fatal" : "harmless";
}

static void put_labelled(struct terminal *terminal, const char *ink, const char *label, const char *text) {
    terminal_put(terminal, ink, label);
    terminal_pad_to(terminal, LABEL_WIDTH);
    terminal_wrap(terminal, INK_PLAIN, LABEL_WIDTH, text);
    terminal_end_line(terminal);
}

void env_print_text(FILE *out, const struct model *model) {
    struct sheet sheet = sheet_of(model);
    struct terminal terminal = {.style = text_style_for(out)};
    for (size_t i = 0; i < sheet.lines.count; i++)
        put_labelled(&terminal, INK_BOLD, sheet.lines.items[i].label, sheet.lines.items[i].text);
    terminal_end_line(&terminal);
    if (!sheet.mismatches.count) put_labelled(&terminal, INK_GREEN, "fine", "no mismatch found");
    for (size_t i = 0; i < sheet.mismatches.count; i++) {
        const struct mismatch *mismatch = &sheet.mismatches.items[i];
        put_labelled(&terminal, mismatch->is_fatal ? INK_RED : INK_GREEN, verdict_word(mismatch),
                     verdict_text(&sheet.words, "%s: %s", mismatch->summary, mismatch->why));
        if (mismatch->fix) put_labelled(&terminal, INK_BOLD, "  fix", mismatch->fix);
    }
    terminal_finish(&terminal, out);
    sheet_free(&sheet);
}

void env_print_markdown(FILE *out, const struct model *model) {
    struct private_names hidden = {0};
    char host[256] = "", *user = user_name(getuid());
    gethostname(host, sizeof host - 1);
    private_names_add(&hidden, getenv("HOME"), user, host);
    for (size_t i = 0; i < model->processes.count; i++)
        private_names_add(&hidden, NULL, model->processes.items[i]->row.user, NULL);
    struct markdown markdown = {.hidden = &hidden};
    struct sheet sheet = sheet_of(model);
    fputs("### Environment\n\n| | |\n| --- | --- |\n", out);
    for (size_t i = 0; i < sheet.lines.count; i++)
        fprintf(out, "| %s | %s |\n", sheet.lines.items[i].label,
                markdown_cell(&markdown, markdown_prose(&markdown, sheet.lines.items[i].text)));
    fputs(sheet.mismatches.count ? "\n" : "\nNo mismatch found.\n", out);
    for (size_t i = 0; i < sheet.mismatches.count; i++) {
        const struct mismatch *mismatch = &sheet.mismatches.items[i];
        const char *text = verdict_text(&sheet.words, "%s: %s.%s%s", mismatch->summary, mismatch->why,
                                        mismatch->fix ? " Fix: " : "", or_empty(mismatch->fix));
        fprintf(out, "- **%s**: %s\n", verdict_word(mismatch), markdown_prose(&markdown, text));
    }
    sheet_free(&sheet);
    phrases_free(&markdown.phrases);
    private_names_free(&hidden);
    free(user);
}

static json_t *json_of_gpu(const struct model *model, const struct row_device *gpu) {
    json_t *processes = json_array();
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        if (!is_on(process, gpu->index)) continue;
        json_array_append_new(processes,
                              json_pack("{si so so so}", "pid", process->row.pid, "name",
                                        json_of_text(process->row.name), "user", json_of_text(process->row.user),
                                        "bytes", json_of_number(series_last(process->series.items[0]))));
    }
    json_t *object =
        json_pack("{si so so}", "index", gpu->index, "name", json_of_text(gpu->name), "uuid", json_of_text(gpu->uuid));
    json_set(object, "compute_capability",
             gpu->compute_capability ? json_integer(gpu->compute_capability) : json_null());
    json_set(object, "total_bytes", json_of_number(gpu->total_bytes));
    json_set(object, "used_bytes", json_of_number(figure(model, METRIC_GPU_USED, 0, gpu->index)));
    json_set(object, "reserved_bytes", json_of_number(figure(model, METRIC_GPU_RESERVED, 0, gpu->index)));
    json_set(object, "utilization", json_of_number(figure(model, METRIC_GPU_UTILIZATION, 0, gpu->index)));
    static const char *const HEALTH[] = {METRIC_GPU_ECC_ERRORS, METRIC_GPU_REMAPPED_ROWS, METRIC_GPU_REMAP_PENDING,
                                         METRIC_GPU_REMAP_FAILED, METRIC_GPU_EXCLUSIVE};
    for (size_t i = 0; i < COUNT_OF(HEALTH); i++)
        json_set(object, strchr(HEALTH[i], '.') + 1, json_of_number(figure(model, HEALTH[i], 0, gpu->index)));
    json_set(object, "processes", processes);
    return object;
}

void env_print_json(FILE *out, const struct model *model) {
    struct sheet sheet = sheet_of(model);
    json_t *gpus = json_array(), *facts = json_object(), *mismatches = json_array();
    for (size_t i = 0; i < model->devices.count; i++)
        json_array_append_new(gpus, json_of_gpu(model, &model->devices.items[i]));
    for (size_t i = 0; i < model->facts.count; i++)
        json_set(facts, model->facts.items[i].key, json_of_text(model->facts.items[i].value));
    for (size_t i = 0; i < sheet.mismatches.count; i++) {
        const struct mismatch *mismatch = &sheet.mismatches.items[i];
        json_array_append_new(mismatches,
                              json_pack("{ss ss so so so}", "id", mismatch->id, "verdict", verdict_word(mismatch),
                                        "summary", json_of_text(mismatch->summary), "why", json_of_text(mismatch->why),
                                        "fix", json_of_text(mismatch->fix)));
    }
    json_print(out, json_pack("{si so so so}", "schema", 1, "mismatches", mismatches, "gpus", gpus, "facts", facts),
               true);
    sheet_free(&sheet);
}
