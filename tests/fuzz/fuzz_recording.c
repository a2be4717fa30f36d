// A stranger's recording goes through the reader, the detectors, the merge and the reports. Random bytes seldom get
// past SQLite, so an input that is no database is run as SQL on an empty recording.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "report/compare/print.h"
#include "report/export/export.h"
#include "report/html/html.h"
#include "report/json.h"
#include "report/markdown.h"
#include "report/prometheus.h"
#include "report/text.h"
#include "store/tables.h"
#include "verdict/merge.h"
#include "verdict/verdict.h"

static char path[] = "/tmp/gpuwhy-fuzz-XXXXXX";

static void remove_file(void) {
    unlink(path);
}

static void write_file(const void *bytes, size_t size) {
    static int descriptor = -1;
    if (descriptor < 0) {
        descriptor = mkstemp(path);
        atexit(remove_file);
    }
    if (pwrite(descriptor, bytes, size, 0) != (ssize_t)size || ftruncate(descriptor, (off_t)size) != 0) abort();
}

static int out_of_steps(void *left) {
    return --*(int *)left < 0;
}

static int refuse_pragmas(void *unused, int action, const char *a, const char *b, const char *c, const char *d) {
    (void)unused, (void)a, (void)b, (void)c, (void)d;
    return action == SQLITE_PRAGMA ? SQLITE_DENY : SQLITE_OK;
}

static void write_from_sql(const uint8_t *data, size_t size) {
    sqlite3 *database;
    int steps_left = 200;
    sqlite3_open(":memory:", &database);
    schema_migrate(database, 0);
    sqlite3_limit(database, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_limit(database, SQLITE_LIMIT_LENGTH, 10000);
    sqlite3_progress_handler(database, 1000, out_of_steps, &steps_left);
    sqlite3_set_authorizer(database, refuse_pragmas, NULL);
    char *sql = strndup((const char *)data, size);
    sqlite3_exec(database, sql, NULL, NULL, NULL);
    free(sql);
    sqlite3_set_authorizer(database, NULL, NULL);
    sqlite3_int64 length = 0;
    unsigned char *bytes = sqlite3_serialize(database, "main", &length, 0);
    write_file(bytes ? bytes : data, bytes ? (size_t)length : 0);
    sqlite3_free(bytes);
    sqlite3_close(database);
}

static void export_and_compare(FILE *out, const struct model *model, const struct verdict *verdict) {
    export_csv(out, model);
    export_perfetto(out, model, verdict);
    FILE *binary = fopen("/dev/null", "w");
    export_pprof(binary, model);
    smonitor_files files = smonitor_files_of(model);
    for (size_t i = 0; i < files.count; i++) export_smonitor(binary, model, files.items[i]);
    free(files.items);
    fclose(binary);
    struct compared_run run = {.name = "run", .model = model, .verdict = verdict}, runs[] = {run, run};
    comparison_make(runs, COUNT_OF(runs));
    comparison_text(out, (struct text_style){.width = 80}, runs, COUNT_OF(runs));
    comparison_json(out, runs, COUNT_OF(runs));
    comparison_free(runs, COUNT_OF(runs));
}

static void print(const struct model *model, const struct verdict *verdict) {
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    report_text(out, (struct text_style){.width = 80}, model, verdict);
    report_json(out, model, verdict);
    report_html(out, model, verdict);
    report_markdown(out, model, verdict, &(struct private_names){0});
    if (model) export_and_compare(out, model, verdict);
    fclose(out);
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] < ' ' && text[i] != '\n') abort();
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size >= 6 && memcmp(data, "SQLite", 6) == 0)
        write_file(data, size);
    else
        write_from_sql(data, size);
    struct error error;
    struct model *model = model_load(path, &error);
    if (!model) return 0;

    struct verdict verdict = {0}, merged = {0};
    judge_run(model, (struct judge_options){.from = NAN, .to = NAN}, &verdict);
    print(model, &verdict);
    struct buffer page = {0};
    report_prometheus(&page, model, &verdict);
    buffer_free(&page);
    struct merge *merge = merge_new(&merged);
    merge_add(merge, "a", model, &verdict);
    verdict_free(&verdict);
    model_free(model);
    merge_finish(merge);
    print(NULL, &merged);
    verdict_free(&merged);
    return 0;
}
