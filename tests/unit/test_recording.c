// What is written is what is read, and the live model agrees with the loaded one.
#include <math.h>
#include <setjmp.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/strings.h"
#include "schema/names.h"
#include "store/reader.h"
#include "store/writer.h"
#include "support/run_builder.h"

#include <cmocka.h>

static char folder[] = "/tmp/gpuwhy-test-XXXXXX";
static const char PATH[] = "run.gpuwhy";
static struct error error;
static struct writer *writer;
static struct run_builder run;

static int enter_folder(void **state) {
    (void)state;
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_folder(void **state) {
    (void)state;
    return rmdir(folder); // fails if a draft or a journal was left behind
}

static void put_in_writer(void *context, const struct row *row) {
    writer_put(context, row);
}

static int start_run(void **state) {
    (void)state;
    writer = writer_open(PATH, false, &error);
    run = run_new();
    run.also = (struct row_sink){put_in_writer, writer};
    return writer ? 0 : -1;
}

static int end_run(void **state) {
    (void)state;
    model_free(run.model);
    return unlink(PATH);
}

static struct model *load(void) {
    struct model *model = model_load(PATH, &error);
    if (model) return model;
    fail_msg("%s", error.text);
    return model_new();
}

static struct model *close_and_load(void) {
    assert_string_equal(writer_close(writer, &error) ? "" : error.text, "");
    return load();
}

static void every_kind_of_row_comes_back(void **state) {
    (void)state;
    add_fact(&run, 0, FACT_LABEL, "first");
    add_fact(&run, 0, FACT_LABEL, "it's \"second\"\n\xff");
    add_device(&run, 3, NAN);
    int parent = add_process(&run, "train.py", 0), child = add_process(&run, "worker", parent);
    struct frame frames[] = {{.module = "/lib/libcuda.so.1", .offset = 0xFFFFFFFF00000001U},
                             {"step", "train.py", "x = y", .line = 7, .is_python = true, .is_user = true}};
    int stack = add_stack(&run, frames, 2), site = add_site(&run, child, SITE_TENSOR, 3, stack);
    add_row(&run, (struct row){ROW_SAMPLE, .sample = {site_series(&run, site, METRIC_SITE_BYTES), 1.5, 20, 10, 30}});
    struct holding holding = {site, 20, 2};
    add_event(&run, (struct row_event){.process = child,
                                       .time = 2,
                                       .kind = EVENT_GPU_OOM,
                                       .bytes = UINT64_MAX,
                                       .free_bytes = NAN,
                                       .holding_count = 1,
                                       .holdings = &holding});
    add_event(&run, (struct row_event){.time = 1, .kind = EVENT_SIGNAL, .code = -15});
    add_activity(&run, (struct row_activity){.process = child, .state = "disk", .from = 1, .to = 3, .seconds = 0.5});
    end_process(&run, child, 4, -1, 9);

    struct model *model = close_and_load();
    assert_true(model->duration == 4);
    assert_string_equal(model_fact(model, 0, FACT_LABEL), "it's \"second\"\n\xff");
    assert_true(isnan(model_device(model, 3)->total_bytes));
    assert_true(isnan(model_process(model, parent)->row.ended));
    const struct process *process = model_process(model, child);
    assert_true(process->row.parent == parent && process->row.signal == 9 && process->row.ended == 4);
    assert_true(process->activities.count == 1 && process->activities.items[0]->seconds == 0.5);
    assert_true(model_stack(model, stack).frames[0]->offset == frames[0].offset);
    assert_null(model_stack(model, stack).frames[0]->function);
    assert_string_equal(stack_where(model_stack(model, stack))->source, "x = y");
    assert_int_equal(model_site(model, site)->row.kind, SITE_TENSOR);
    struct point point = model_site(model, site)->bytes->points.items[0];
    assert_true(point.time == 1.5 && point.value == 20 && point.low == 10 && point.high == 30);
    assert_true(model->events.items[0]->code == -15);
    const struct row_event *event = model->events.items[1];
    assert_true(event->bytes == UINT64_MAX && isnan(event->free_bytes));
    assert_true(event->holding_count == 1 && event->holdings[0].site == site && event->holdings[0].count == 2);
    model_free(model);
}

static long query(const char *sql) {
    sqlite3 *database;
    sqlite3_stmt *statement;
    sqlite3_open(PATH, &database);
    assert_int_equal(sqlite3_prepare_v2(database, sql, -1, &statement, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_step(statement), SQLITE_ROW);
    long result = sqlite3_column_int(statement, 0);
    sqlite3_finalize(statement);
    sqlite3_close(database);
    return result;
}

static void a_forgotten_process_leaves_nothing(void **state) {
    (void)state;
    int root = add_process(&run, "sh", 0), gone = add_process(&run, "make", root), last = add_process(&run, "cc", gone);
    int site = add_site(&run, gone, SITE_HEAP, NO_DEVICE, 0);
    add_ramp(&run, site_series(&run, site, METRIC_SITE_BYTES), 0, 5, 0, 1);
    add_fact(&run, gone, "key", "value");
    struct holding holding = {site, 1, 1};
    add_event(&run, (struct row_event){.process = gone, .kind = "any", .holding_count = 1, .holdings = &holding});
    add_activity(&run, (struct row_activity){.process = gone, .to = 1, .seconds = 1});
    writer_flush(writer);
    add_row(&run, (struct row){ROW_FORGET, .forgotten_process = gone});

    struct model *models[] = {run.model, close_and_load()};
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        assert_true(models[i]->processes.count == 2 && models[i]->events.count == 0);
        assert_null(model_site(models[i], site));
        assert_int_equal(model_process(models[i], last)->row.parent, root);
    }
    model_free(models[1]);
    assert_int_equal(query("SELECT count(*) FROM (SELECT id FROM site UNION ALL SELECT id FROM series UNION ALL SELECT "
                           "id FROM event UNION ALL SELECT id FROM activity UNION ALL SELECT event FROM holding UNION "
                           "ALL SELECT process FROM fact)"),
                     0);
}

static void a_long_run_is_thinned_and_keeps_its_extremes(void **state) {
    (void)state;
    enum { SAMPLES = 250000, SPIKE = 1234 };
    int series = process_series(&run, "metric", 0, NO_DEVICE);
    for (int i = 0; i < SAMPLES; i++) {
        add_sample(&run, series, i, i == SPIKE ? -1 : i);
        if (i % 20000 == 0) writer_flush(writer);
    }
    struct model *model = close_and_load();
    assert_in_range(query("SELECT count(*) FROM old_sample"), MOST_SERIES_POINTS / 2, MOST_SERIES_POINTS);
    const struct series *loaded = model_series(model, "metric", 0, NO_DEVICE);
    assert_in_range(loaded->points.count, MOST_SERIES_POINTS / 2, MOST_SERIES_POINTS);
    assert_true(series_low(loaded, 0, SPIKE * 2) == -1);
    assert_true(series_at(loaded, SAMPLES - 100) == SAMPLES - 100);
    for (int time = 5000; time < SAMPLES; time += 5000) assert_true(time - series_at(loaded, time) < 1100);
    model_free(model);
}

static void rows_are_readable_while_it_runs(void **state) {
    (void)state;
    add_ramp(&run, process_series(&run, "metric", 0, NO_DEVICE), 0, 3, 0, 1);
    writer_flush(writer);
    struct model *model = load();
    assert_true(model->duration == 3 && series_last(model->series.items[0]) == 3);
    model_free(model);
    assert_true(writer_close(writer, &error));
}

static sqlite3 *hold_lock(void) {
    sqlite3 *reader;
    sqlite3_open(PATH, &reader);
    assert_int_equal(sqlite3_exec(reader, "BEGIN; SELECT * FROM clock", NULL, NULL, NULL), SQLITE_OK);
    return reader;
}

static void a_reader_with_a_lock_loses_no_row(void **state) {
    (void)state;
    int series = process_series(&run, "metric", 0, NO_DEVICE);
    sqlite3 *reader = hold_lock();
    add_ramp(&run, series, 0, 2, 0, 1);
    writer_flush(writer);
    assert_true(writer_is_healthy(writer, &error));
    sqlite3_close(reader);
    writer_flush(writer);
    assert_int_equal(query("SELECT count(*) FROM sample"), 21);

    reader = hold_lock(); // and never lets go
    add_ramp(&run, series, 2.1, 60, 0, 1);
    struct model *model = close_and_load();
    assert_int_equal(model->series.items[0]->points.count, 601);
    assert_int_equal(query("SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
    model_free(model);
    sqlite3_close(reader);
}

static void force_replaces_only_once_there_is_a_run(void **state) {
    (void)state;
    add_fact(&run, 0, FACT_LABEL, "old");
    assert_true(writer_close(writer, &error));
    assert_null(writer_open(PATH, false, &error));
    assert_true(text_has(error.text, "already exists;"));
    writer_discard(writer_open(PATH, true, &error));
    assert_int_equal(query("SELECT count(*) FROM fact"), 1);
    assert_true(writer_close(writer_open(PATH, true, &error), &error));
    assert_int_equal(query("SELECT count(*) FROM fact"), 0);
    struct stat status;
    assert_true(stat(PATH, &status) == 0 && (status.st_mode & 0777) == 0600);
}

static void a_link_is_never_written_through(void **state) {
    (void)state;
    assert_int_equal(symlink("target", "link"), 0);
    assert_null(writer_open("link", false, &error));
    assert_true(writer_close(writer_open("link", true, &error), &error));
    assert_true(access("target", F_OK) != 0 && is_recording("link"));
    unlink("link");
}

static void a_bad_place_is_refused_at_once(void **state) {
    (void)state;
    assert_int_equal(mkfifo("pipe", 0600), 0);
    static const char *const CASES[][2] = {
        {"missing/run.gpuwhy", "No such file"}, {".", "is a folder"}, {"pipe", "regular file"}, {"", "is empty"}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        assert_null(writer_open(CASES[i][0], true, &error));
        assert_true(text_has(error.text, CASES[i][1]));
    }
    unlink("pipe");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_kind_of_row_comes_back, start_run, end_run),
        cmocka_unit_test_setup_teardown(a_forgotten_process_leaves_nothing, start_run, end_run),
        cmocka_unit_test_setup_teardown(a_long_run_is_thinned_and_keeps_its_extremes, start_run, end_run),
        cmocka_unit_test_setup_teardown(rows_are_readable_while_it_runs, start_run, end_run),
        cmocka_unit_test_setup_teardown(a_reader_with_a_lock_loses_no_row, start_run, end_run),
        cmocka_unit_test_setup_teardown(force_replaces_only_once_there_is_a_run, start_run, end_run),
        cmocka_unit_test(a_link_is_never_written_through),
        cmocka_unit_test(a_bad_place_is_refused_at_once),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
