#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "probe/source/redact.h"

struct example {
    const char *text, *masked; // NULL: unchanged
};

static void check(void (*redact)(struct buffer *, const char *), const struct example *examples, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct buffer out = {0};
        redact(&out, examples[i].text);
        assert_string_equal(buffer_text(&out), examples[i].masked ? examples[i].masked : examples[i].text);
        buffer_free(&out);
    }
}

static void masks_shell_text(void **state) {
    (void)state;
    static const struct example EXAMPLES[] = {
        {"HF_TOKEN=abc python a.py", "HF_TOKEN=*** python a.py"},
        {"export PGPASSWORD='a b'; run", "export PGPASSWORD='***'; run"},
        {"train --api-key abc --lr 3", "train --api-key *** --lr 3"},
        {"train --wandb_key=\"abc\" && true", "train --wandb_key=\"***\" && true"},
        {"AWS_SECRET_ACCESS_KEY=a/b+c x", "AWS_SECRET_ACCESS_KEY=*** x"},
        {"postgres://me:p@ss@db/x", "postgres://***@db/x"},
        {"https://h/f?a=1&X-Amz-Signature=ff&b=2", "https://h/f?a=1&X-Amz-Signature=***&b=2"},
        {"curl -H 'Authorization: Bearer abc' -u me:pw h", "curl -H 'Authorization: Bearer ***' -u me:*** h"},
        {"{\"apiKey\": \"abc\", \"n\": 1}", "{\"apiKey\": \"***\", \"n\": 1}"},
        {"login hf_aaaaaaaaaaaaaaaaaaaaaaaa", "login hf_***"},
        {"--max-tokens 100 --tokenizer gpt2 --pad-token x --sort-key len", NULL},
        {"--token-file /run/t --no-auth a.py --use-auth-token --fast", NULL},
        {"PWD=/home/me TOKENIZERS_PARALLELISM=false TOKEN=$TOKEN https://h/a@b", NULL},
        {"", NULL},
    };
    check(redact_text, EXAMPLES, COUNT_OF(EXAMPLES));
}

static void masks_only_literals_in_source(void **state) {
    (void)state;
    static const struct example EXAMPLES[] = {
        {"login(token=\"abc\", n=1)", "login(token=\"***\", n=1)"},
        {"password = 'a\\'b'  # x", "password = '***'  # x"},
        {"os.environ[\"HF_TOKEN\"] = \"abc\"", "os.environ[\"HF_TOKEN\"] = \"***\""},
        {"run([\"x\", \"--token\", \"abc\"])", "run([\"x\", \"--token\", \"***\"])"},
        {"system(\"API_KEY=abc ./x\");", "system(\"API_KEY=*** ./x\");"},
        {"login(token=token)", NULL},
        {"token = logits.argmax(-1)", NULL},
        {"print(\"token=\" + token, \"x\")", NULL},
        {"cache[key] = hf_hub_download_to_local_cache(name)", NULL},
        {"for token in tokens: kept.append(token)", NULL},
    };
    check(redact_source, EXAMPLES, COUNT_OF(EXAMPLES));
}

static void check_command(const char *arguments, size_t length, const char *expected) {
    struct buffer out = {0};
    redact_command(&out, arguments, length);
    assert_string_equal(buffer_text(&out), expected);
    buffer_free(&out);
}
#define CHECK_COMMAND(arguments, expected) check_command(arguments, sizeof(arguments) - 1, expected)

static void masks_and_quotes_commands(void **state) {
    (void)state;
    CHECK_COMMAND("python\0a.py\0--token\0a b\0--max-tokens\0ten\0", "python a.py --token *** --max-tokens ten");
    CHECK_COMMAND("env\0DB_PASSWORD=a b\0x\0", "env DB_PASSWORD=*** x");
    CHECK_COMMAND("sh\0-c\0TOKEN=abc run --secret x\0", "sh -c 'TOKEN=*** run --secret ***'");
    CHECK_COMMAND("echo\0it's\0\0*\0", "echo 'it'\\''s' '' '*'");
    CHECK_COMMAND("x\0--password\0cut-sho", "x --password ***");
    CHECK_COMMAND("title\0\0\0\0", "title");
    CHECK_COMMAND("", "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(masks_shell_text),
        cmocka_unit_test(masks_only_literals_in_source),
        cmocka_unit_test(masks_and_quotes_commands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
