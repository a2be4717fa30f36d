#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "probe/source/loop_source.h"
#include "probe/source/shell_script.h"

static const struct {
    enum loop_kind kind;
    int line;
    const char *text;
} LOOPS[] = {
    {LOOP_POLLS, 4, "while not exists(p):\n    print(f'no {p} yet')\n\n    sleep(1)\nn += 1"},
    {LOOP_POLLS, 5, "while True:\r\n\tif job.poll():\r\n\t\tbreak\r\n\telse:\r\n\t\tsleep(1)\r\n"},
    {LOOP_POLLS, 2, "while state() != 'done':\n    sleep(1)"},
    {LOOP_POLLS, 2, "while open(status).read() != 'done':\n    sleep(1)"},
    {LOOP_POLLS, 4, "while (\n    not exists(p)\n):\n    sleep(1)"},
    {LOOP_POLLS, 3, "while not stop.is_set():\n    if exists(p): break\n    sleep(1)"},
    {LOOP_POLLS, 2, "while state() != 'stopped':\n    sleep(1)"},
    {LOOP_POLLS, 2, "do {\n    usleep(9);\n} while (access(p, 0));"},
    {LOOP_POLLS, 3, "do\n{\n    usleep(9);\n}\nwhile (!is_up(server));"},
    {LOOP_POLLS, 2, "while not ready:\n    condition.wait(1)"},
    {LOOP_POLLS, 2, "int main() {\n    while (access(p, 0)) usleep(9); // why\n}"},
    {LOOP_POLLS, 3, "while time() < deadline:\n    if exists(p): break\n    sleep(1)"},

    {LOOP_WORKS, 3, "for row in rows:\n    total += row.sum()\n    sleep(1)"},
    {LOOP_WORKS, 1, "for _ in range(9): step(); sleep(1)"},
    {LOOP_WORKS, 1, "while monotonic() < end: step(); sleep(1)"},
    {LOOP_WORKS, 4, "while True:\n    step()\n    if time() - start > 9: break\n    sleep(1)"},
    {LOOP_WORKS, 3, "for (int i = 0; i < 9; i++) {\n    step(i);\n    usleep(9);\n}"},

    {LOOP_WORKS, 1, "int main() { for (int i = 0; i < 9; i++) { step(i); usleep(9); } }"},
    {LOOP_WORKS, 3, "while (1) {\n    step();\n    usleep(9);\n}"},
    {LOOP_WORKS, 3, "while(true){\n    step();\n    usleep(9);\n}"},
    {LOOP_WORKS, 1, "int main(){for(int i=0;i<9;i++){step(i);usleep(9);}}"},
    {LOOP_WORKS, 3, "while not stop.is_set():\n    control()\n    sleep(1)"},
    {LOOP_WORKS, 3, "while self.running:\n    control()\n    sleep(1)"},
    {LOOP_WORKS, 3, "do {\n    step();\n    usleep(9);\n} while (++i < 9);"},
    {LOOP_WORKS, 3, "while loss > goal:\n    loss = improve(loss)\n    sleep(1)"},
    {LOOP_WORKS, 4, "for _ in range(99):\n    loss *= 0.9\n    if loss < goal: break\n    sleep(1)"},
    {LOOP_WORKS, 3, "for _, path in all:\n    if exists(path): load(path)\n    sleep(1)"},
    {LOOP_WORKS, 4, "for i in range(9):\n    try: load(i)\n    except OSError: pass\n    sleep(1)"},
    {LOOP_WORKS, 3, "for _ in range(9):\n    step()\n    stop.wait(1)"},

    {LOOP_WAITS, 3, "for i in range(99):\n    if fetch(): break\n    sleep(2**i)"},
    {LOOP_WAITS, 4, "for i in range(99):\n    if exists(p): break\n    if i == 9: warn()\n    sleep(1)"},
    {LOOP_WAITS, 3, "while not fetch():\n    delay = min(2 * delay, 9)\n    sleep(delay)"},
    {LOOP_WAITS, 3, "while not fetch():\n    tries = tries + 1\n    sleep(1)"},
    {LOOP_WAITS, 2, "while True:\n    event.wait(1)"},
    {LOOP_WAITS, 1, "for (int i = 0; i < 9; i++) usleep(9);"},
    {LOOP_WAITS, 3, "for _ in range(99):\n    if fetch(): break\n    sleep(1)"},
    {LOOP_WAITS, 3, "while time() < deadline:\n    if fetch(): break\n    sleep(1)"},
    {LOOP_WAITS, 2, "for _ in range(99):\n    sleep(1)"},
    {LOOP_WAITS, 2, "while True:\n    sleep(1)"},
    {LOOP_WAITS, 3, "while not exists(p):\n    step += 1\n    sleep(1)"},
    {LOOP_WAITS, 3, "while state != 'done':\n    state = job.state()\n    sleep(1)"},
    {LOOP_WAITS, 3, "while state != 'done':\n    state = load(file)['state']\n    sleep(1)"},
    {LOOP_POLLS, 2, "while len(results) < 9:\n    sleep(1)"},
    {LOOP_POLLS, 4, "for epoch in all:\n    train(epoch)\n    while not exists(p):\n        sleep(1)"},
    {LOOP_POLLS, 6, "while True:\n    try:\n        connect()\n        break\n    except OSError:\n        sleep(1)"},
    {LOOP_WAITS, 4, "while True:\n    state = status(job)\n    if state == 'done': break\n    sleep(1)"},

    {LOOP_POLLS, 3, "while not exists(p):\n    log.info('not yet')\n    sleep(1)"},
    {LOOP_UNCLEAR, 3, "while not over:\n    log.append(random())\n    sleep(1)"},
    {LOOP_UNCLEAR, 3, "while not over:\n    send(np.log(logits), fingerprint)\n    sleep(1)"},
    {LOOP_UNCLEAR, 3, "while status == RUNNING:\n    status = tree.act()\n    sleep(1)"},
    {LOOP_UNCLEAR, 3, "while not job.over:\n    job = fetch(job.id)\n    sleep(1)"},
    {LOOP_UNCLEAR, 3, "for row in rows:\n    while tokens() < 1:\n        sleep(1)\n    send(row)"},
    {LOOP_WORKS, 3, "for due, row in rows:\n    while time() < due:\n        sleep(1)\n    send(row)"},
    {LOOP_NONE, 2, "while time() < due:\n    sleep(1)"},
    {LOOP_UNCLEAR, 3, "while not done.is_set():\n    control()\n    sleep(1)"},
    {LOOP_UNCLEAR, 3, "while not exists(p):\n    samples.append(sensor())\n    sleep(1)"},
    {LOOP_UNCLEAR, 4, "while True:\n    seen, over = env.step(act())\n    if over: break\n    sleep(1)"},
    {LOOP_UNCLEAR, 4, "while True:\n    for p in glob(new):\n        serve(p)\n    sleep(1)"},
    {LOOP_UNCLEAR, 3, "while line := log.readline():\n    print(line)\n    sleep(1)"},
    {LOOP_UNCLEAR, 1, "while file.read(65536): sleep(0.01)"},
    {LOOP_UNCLEAR, 2, "while (fgets(line, size, file))\n    usleep(9);"},
    {LOOP_UNCLEAR, 2, "while simulation.step():\n    sleep(0.01)"},

    {LOOP_NONE, 3, "while not exists(p):\n    pass\nsleep(1)"},
    {LOOP_NONE, 3, "for _ in all:\n    def pause():\n        sleep(1)"},
    {LOOP_NONE, 1, ""},
    {LOOP_NONE, 0, "while not exists(p): sleep(1)"},
    {LOOP_NONE, 2, "while not exists(p): sleep(1)"},
};

static void each_loop_is_of_its_kind(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(LOOPS); i++) {
        enum loop_kind kind = loop_in_text(LOOPS[i].text, LOOPS[i].line).kind;
        if (kind != LOOPS[i].kind) fail_msg("kind %d for:\n%s", kind, LOOPS[i].text);
    }
}

static void a_sleep_under_a_condition_is_not_of_every_turn(void **state) {
    (void)state;
    const char *text = "for batch in data:\n    if bad:\n        sleep(99)\n    sleep(1)\n    if worse: sleep(99)";
    assert_false(loop_in_text(text, 3).is_every_turn);
    assert_true(loop_in_text(text, 4).is_every_turn);
    assert_false(loop_in_text(text, 5).is_every_turn);
}

static void a_shell_polls_if_a_test_ends_its_loop(void **state) {
    (void)state;
    assert_true(shell_script_polls("sh -c until test -e done; do sleep 1; done", NULL));
    assert_true(shell_script_polls("sh -c while [[ ! -f $out ]]; do sleep 1; done", NULL));
    assert_true(shell_script_polls("sh -c while kill -0 $pid; do sleep 1; done", NULL));
    assert_true(shell_script_polls("sh -c while :; do [ -s out ] && break; sleep 1; done", NULL));
    assert_true(shell_script_polls("sh -c until grep -q ready log; do sleep 1; done", NULL));
    assert_false(shell_script_polls("sh -c while [ $i -lt 9 ]; do i=$((i + 1)); sleep 1; done", NULL));
    assert_false(shell_script_polls("sh /dev/zero", NULL));
    assert_false(shell_script_polls("sh", "/"));
}

static void only_regular_files_are_read(void **state) {
    (void)state;
    assert_int_equal(loop_in_file("/dev/zero", 1).kind, LOOP_NONE);
    assert_int_equal(loop_in_file("<stdin>", 1).kind, LOOP_NONE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_loop_is_of_its_kind),
        cmocka_unit_test(a_sleep_under_a_condition_is_not_of_every_turn),
        cmocka_unit_test(a_shell_polls_if_a_test_ends_its_loop),
        cmocka_unit_test(only_regular_files_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
