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
        {"--pwd=a --pass b --comet-key c --apiKeys d", "--pwd=*** --pass *** --comet-key *** --apiKeys ***"},
        {"HF_TOKEN_2=a HFTOKEN=b Uid=u;Pwd=c; --pin 1234", "HF_TOKEN_2=*** HFTOKEN=*** Uid=u;Pwd=***; --pin ***"},
        {"https://h/x?key=a pg://u:a/b@h/db", "https://h/x?key=*** pg://***@h/db"},
        {"wandb login 0123456789abcdef0123456789abcdef01234567", "wandb login ***"},
        {"--max-tokens 100 --tokenizer gpt2 --pin-memory true --author me --use-auth-token --fast", NULL},
        {"TOKENIZERS_PARALLELISM=false TOKEN=$TOKEN https://h/a@b /0123456789abcdef0123456789abcdef", NULL},
        {"--dbpass \\\n a; set aws_secret_access_key b", "--dbpass \\\n ***; set aws_secret_access_key ***"},
        {"-H 'Cookie: a=1; b=2' key=b'a' auth=('a', 'b')", "-H 'Cookie: ***' key=b'***' auth=(***)"},
        {"assertion key == 3 failed in auth::check", NULL},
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
        {"run([\"x\", \"--token\", \"abc\"])", "run([\"***\", \"--token\", \"***\"])"},
        {"system(\"API_KEY=abc ./x\");", "system(\"***\");"},
        {"f(secret=\"\"\"a\"b\"\"\", n=1)", "f(secret=\"\"\"***\"\"\", n=1)"},
        {"get(u, auth=('me', u'abc'))", "get(u, auth=('***', u'***'))"},
        {"token = given or 'my_secret'", "token = given or '***'"},
        {"connect('me', 'abc')  # password abc", "connect('***', '***')  #***"},
        {"load('pg://me:abc@db', 'x')", "load('pg://***@db', 'x')"},
        {"history['loss'].append(tokenizer('a'))  # it's kept", NULL},
        {"connect(host, 'me', 'password123', db)", "connect(host, '***', '***', db)"},
        {"setdefault('API_KEY', 'abc')", "setdefault('API_KEY', '***')"},
        {"login(token=token)", NULL},
        {"token = logits.argmax(-1)", NULL},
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
    CHECK_COMMAND("python\0a.py\0--token\0a b\0--max-tokens\0"
                  "10\0",
                  "python a.py --token *** --max-tokens 10");
    CHECK_COMMAND("env\0DB_PASSWORD=a b\0x\0", "env DB_PASSWORD=*** x");
    CHECK_COMMAND("sh\0-c\0TOKEN=abc run --secret x\0", "sh -c 'TOKEN=*** run --secret ***'");
    CHECK_COMMAND("echo\0it's\0\0*\0", "echo 'it'\\''s' '' '*'");
    CHECK_COMMAND("x\0--password\0cut-sho", "x --password ***");
    CHECK_COMMAND("x\0+db.password=a&b\0-c\0f(\"API_KEY\", \"a\")\0",
                  "x +db.password=*** -c 'f(\"API_KEY\", \"***\")'");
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
