#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "base/printable.h"
#include "report/private_names.h"

#include <cmocka.h>

struct example {
    const char *text, *wanted;
};

static void check(void (*add)(struct buffer *, const char *), const struct example *examples, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct buffer out = {0};
        add(&out, examples[i].text);
        assert_string_equal(buffer_text(&out), examples[i].wanted);
        buffer_free(&out);
    }
}

static void what_a_terminal_would_obey_is_spelt_out(void **state) {
    (void)state;
    static const struct example EXAMPLES[] = {
        {NULL, ""},
        {"é 模型 🙂 \\", "é 模型 🙂 \\"},
        {"\n\r\t\033[0m\x7f", "\\n\\r\\t\\x1b[0m\\x7f"},
        {"\xc2\x9b", "\\u009b"},                                           // CSI, as one character
        {"\xe2\x80\xae\xe2\x80\xac\xe2\x80\xa8", "\\u202e\\u202c\\u2028"}, // bidi controls, a line separator
        {"\xc0\xaf", "\\xc0\\xaf"},                                        // too long a form of '/'
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},                               // a surrogate
        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"},                      // past the last character
        {"\xe6\xa8", "\\xe6\\xa8"},                                        // cut short
    };
    check(printable_add, EXAMPLES, COUNT_OF(EXAMPLES));
}

static void repair_changes_only_invalid_bytes(void **state) {
    (void)state;
    static const struct example EXAMPLES[] = {{"模\n\033", "模\n\033"}, {"a\xff-\xe6\xa8", "a�-��"}};
    check(utf8_add, EXAMPLES, COUNT_OF(EXAMPLES));
}

static void hide(struct buffer *out, const char *text) {
    struct private_names names = {0};
    private_names_add(&names, "/home/ada/", "ada", "node1.lab.example");
    private_names_add(&names, "/", "1000", "10.0.0.1");
    private_names_hide(&names, out, text);
    private_names_free(&names);
}

static void private_names_are_hidden_only_as_whole_words(void **state) {
    (void)state;
    static const struct example EXAMPLES[] = {
        {"/home/ada/x.py /home/adam/x.py", "~/x.py /home/adam/x.py"},
        {"ada_runs (ada) canada", "<user>_runs (<user>) canada"},
        {"node1.lab.example node1 node10", "<host> <host> node10"},
        {"1000 of /tmp for 10 s at 10.0.0.1", "1000 of /tmp for 10 s at <host>"},
    };
    check(hide, EXAMPLES, COUNT_OF(EXAMPLES));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_a_terminal_would_obey_is_spelt_out),
        cmocka_unit_test(repair_changes_only_invalid_bytes),
        cmocka_unit_test(private_names_are_hidden_only_as_whole_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
