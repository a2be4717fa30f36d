#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "probe/source/usage.h"

static const char SCRIPT[] = "def step():\r\n"
                             "    return model(batch)\r\n"
                             "state = load()\r\n"
                             "model.load(state, config.state)\r\n"
                             "hook = lambda: scale\r\n"
                             "for number in range(state['step'], last):\r\n"
                             "    noise = early  # state is only named here\r\n"
                             "\r\n"
                             "    step()\r\n"
                             "save(late)\r\n";
static const char FUNCTION[] = "def main():\n"
                               "    first = load()\n"
                               "    while budget:\n"
                               "        run(\n"
                               "            data,\n"
                               "    )\n"
                               "def other():\n"
                               "    return first\n";

static void test_a_global(void **state) {
    (void)state;
    const char *const used[] = {"model", "batch", "scale", "early", "late"};
    for (size_t i = 0; i < sizeof used / sizeof *used; i++) assert_true(variable_may_be_used(SCRIPT, 9, used[i]));
    assert_false(variable_may_be_used(SCRIPT, 9, "config"));
    assert_false(variable_may_be_used(SCRIPT, 9, "last"));
    assert_false(variable_may_be_used(SCRIPT, 10, "early"));
}

static void test_a_local(void **state) {
    (void)state;
    assert_false(variable_may_be_used(FUNCTION, 4, "first"));
    assert_true(variable_may_be_used(FUNCTION, 4, "budget"));
    assert_true(variable_may_be_used(FUNCTION, 4, "data"));
}

static void test_doubt_counts_as_use(void **state) {
    (void)state;
    assert_true(variable_may_be_used(SCRIPT, 9, "state"));
    assert_true(variable_may_be_used(NULL, 4, "first"));
    assert_true(variable_may_be_used(FUNCTION, 99, "first"));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_a_global), cmocka_unit_test(test_a_local),
                                       cmocka_unit_test(test_doubt_counts_as_use)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
