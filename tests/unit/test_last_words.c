#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/strings.h"
#include "probe/source/last_words.h"
#include "probe/source/traceback.h"

#define HEADER "Traceback (most recent call last):\n"
#define AT(line) "  File \"a.py\", line " #line ", in f\n    step(x)\n    ~~~~^^^\n"
#define WHILE_HANDLING "\nDuring handling of the above exception, another exception occurred:\n\n"
#define BECAUSE "\nThe above exception was the direct cause of the following exception:\n\n"

// Each exception is CLASS@INNERMOST_LINE:MESSAGE.
static const struct {
    const char *text, *own, *remote, *earlier;
} TRACEBACKS[] = {
    {HEADER AT(1) AT(2) "ValueError: a: b\n", "ValueError@2:a: b", "", ""},
    {HEADER AT(1) "  [Previous line repeated 9 more times]\nlib.Stop\n", "lib.Stop@1:", "", ""},
    {HEADER AT(1) "E: one\n\ntwo\n", "E@1:one\ntwo", "", ""},
    {"12:00 ERROR failed\r\n" HEADER AT(1) "E: a\r\n", "E@1:a", "", ""},
    {"[rank1]: " HEADER "[rank1]:   File \"a.py\", line 4, in f\n[rank1]: E: a\n", "E@4:a", "", ""},
    {HEADER "  File \033[35m\"a.py\"\033[0m, line \033[35m5\033[0m, in f\n\033[1;35mE\033[0m: a\n", "E@5:a", "", ""},
    {HEADER AT(1) "  File \"b.py\", line 7\n    x = = 1\nSyntaxError: bad\n", "SyntaxError@7:bad", "", ""},

    {HEADER AT(1) "A: a\n" WHILE_HANDLING HEADER AT(2) "B: b\n" BECAUSE HEADER AT(3) "C: c\n", "C@3:c", "", "A@1:a"},
    {HEADER AT(1) "E: Caught E in worker 0.\nOriginal " HEADER AT(2) "E: a\n", "E@1:Caught E in worker 0.", "E@2:a",
     ""},
    {"RemoteTraceback: \n\"\"\"\n" HEADER AT(1) "E: a\n\"\"\"\n" BECAUSE HEADER AT(2) "E: a\n", "E@2:a", "E@1:a", ""},
    {"  + Exception Group " HEADER "  |   File \"a.py\", line 1, in f\n  | Group: g\n  +-+---- 1 ----\n"
     "    | " HEADER "    |   File \"a.py\", line 2, in f\n    | E: a\n    +--------\n",
     "Group@1:g", "E@2:a", ""},

    {HEADER AT(1) "E: a\nException ignored in: <function __del__>\n" HEADER AT(2) "F: b\n", "E@1:a", "", ""},
    {HEADER AT(1) "E: a\nError in atexit._run_exitfuncs:\n" HEADER AT(2) "F: b\n", "E@1:a", "", ""},
    {"\x80\x04" HEADER AT(1) "E: a\n\x94.", "E@1:a", "", ""},
    {HEADER AT(1), "", "", ""},
    {HEADER "ValueError: no frames\n", "", "", ""},
    {"", "", "", ""},
};

static void assert_exception(const struct printed_exception *exception, const char *expected) {
    char *found =
        exception ? xprintf("%s@%d:%s", exception->class_name,
                            exception->frames.items[exception->frames.count - 1].line, buffer_text(&exception->message))
                  : xstrdup("");
    assert_string_equal(found, expected);
    free(found);
}

static void tracebacks(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(TRACEBACKS); i++) {
        struct traceback traceback = traceback_parse(TRACEBACKS[i].text, strlen(TRACEBACKS[i].text));
        assert_exception(traceback.own, TRACEBACKS[i].own);
        assert_exception(traceback.remote, TRACEBACKS[i].remote);
        assert_exception(traceback.earlier, TRACEBACKS[i].earlier);
        traceback_free(&traceback);
    }
}

static void abort_messages(void **state) {
    (void)state;
    static const char *const CASES[][2] = {
        {"", ""},
        {"loading\n 40%\rno such shard\n  \n", "no such shard"},
        {"terminate called after throwing an instance of 'E'\n  what():  why\nframe #0\n",
         "terminate called after throwing an instance of 'E' what():  why"},
        {"thread 'main' panicked at a.rs:1:2:\nwhy\nnote: more\n", "thread 'main' panicked at a.rs:1:2: why"},
        {"F0101 a.cc:3] Check failed: n > 0\n*** stack ***\n", "F0101 a.cc:3] Check failed: n > 0"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        char *text = xstrdup(CASES[i][0]);
        struct buffer message = {0};
        find_abort_message(text, &message);
        assert_string_equal(buffer_text(&message), CASES[i][1]);
        buffer_free(&message);
        free(text);
    }
}

#define FAILED ": block: [0,0,0], thread: [1,0,0] Assertion `i < n && \"a: b\"` failed.\n"

static void device_asserts(void **state) {
    (void)state;
    static const char *const CASES[][2] = {
        {"/a/b.cu:41: void ns::f(int) [with T = float]" FAILED, "/a/b.cu|41|void ns::f(int) [with T = float]"},
        {"a.cu:1: f" FAILED "b.cu:2: operator()" FAILED "more\n", "b.cu|2|operator()"},
        {"\rEpoch 1: 40% [00:01<00:02, 3it/s]/a/b.cu:41: f" FAILED, "/a/b.cu|41|f"},
        {"step:7: loss 0.3 /a/b.cu:41: f" FAILED, "/a/b.cu|41|f"},
        {"f" FAILED, NULL},
        {"a.cu:99999999999: f" FAILED, NULL},
        {"a.cu:1: f: block: [0,0,0], thread: [1,0,0] Assertion `i <", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        char *text = xstrdup(CASES[i][0]);
        struct device_assert found;
        assert_int_equal(find_device_assert(text, &found), CASES[i][1] != NULL);
        if (CASES[i][1]) {
            char *place = xprintf("%s|%d|%s", found.file, found.line, found.function);
            assert_string_equal(place, CASES[i][1]);
            assert_string_equal(found.condition, "i < n && \"a: b\"");
            free(place);
        }
        free(text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tracebacks),
        cmocka_unit_test(abort_messages),
        cmocka_unit_test(device_asserts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
