#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "probe/polling_source.h"

static void a_loop_that_only_checks_is_polling(void **state) {
    (void)state;
    assert_true(source_is_polling("while not exists(p):\n    print(f'no {p} yet')\n\n    sleep(1)\nn += 1", 4));
    assert_true(source_is_polling("while True:\r\n\tif job.poll():\r\n\t\tbreak\r\n\telse:\r\n\t\tsleep(1)\r\n", 5));
    assert_true(source_is_polling("while busy(): print('Waiting for it'); sleep(1)", 1));
}

static void a_loop_that_works_is_not(void **state) {
    (void)state;
    assert_false(source_is_polling("for step in steps:\n    if exists(stop): break\n    sleep(1)", 3));
    assert_false(source_is_polling("while not exists(stop):\n    step += 1\n    sleep(1)", 3));
    assert_false(source_is_polling("while True:\n    for p in glob(new):\n        serve(p)\n    sleep(1)", 4));
    assert_false(source_is_polling("while line := log.readline():\n    print(line)\n    sleep(1)", 3));
    assert_false(source_is_polling("while not exists(p):\n    pass\nsleep(1)", 3));
}

static void a_line_that_is_not_there_is_not(void **state) {
    (void)state;
    assert_false(source_is_polling("", 1));
    assert_false(source_is_polling("while not exists(p): sleep(1)", 0));
    assert_false(source_is_polling("while not exists(p): sleep(1)", 2));
    assert_false(file_is_polling("/dev/zero", 1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_that_only_checks_is_polling),
        cmocka_unit_test(a_loop_that_works_is_not),
        cmocka_unit_test(a_line_that_is_not_there_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
