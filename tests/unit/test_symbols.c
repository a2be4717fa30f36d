#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/demangle.h"
#include "base/strings.h"
#include "probe/symbols/origin.h"
#include "probe/symbols/symbols.h"

static volatile uintptr_t return_address;
static volatile int inner_line;

__attribute__((noinline)) static void note_caller(void) {
    return_address = (uintptr_t)__builtin_return_address(0);
}

__attribute__((always_inline)) static inline void inlined_caller(void) {
    note_caller(), inner_line = __LINE__;
}

static size_t resolve(struct symbols *symbols, uintptr_t address, const char *build_id, struct frame frames[4]) {
    Dl_info info;
    struct link_map *map = NULL;
    assert_true(dladdr1((void *)address, &info, (void **)&map, RTLD_DL_LINKMAP)); // NOLINT(performance-no-int-to-ptr)
    char path[PATH_MAX];
    assert_non_null(realpath(*map->l_name ? map->l_name : "/proc/self/exe", path));
    return symbols_native(symbols, path, build_id, address - map->l_addr, frames, 4);
}

static void resolves_inlined_calls(void **state) {
    (void)state;
    int outer_line = (inlined_caller(), __LINE__);
    struct symbols *symbols = symbols_new(INFINITY);
    struct frame frames[4];
    size_t count = resolve(symbols, return_address - 1, NULL, frames);
    assert_string_equal(frames[count - 1].function, "resolves_inlined_calls");
    assert_true(frames[0].is_user);
    if (frames[0].file) { // not in a build without -g
        assert_int_equal(count, 2);
        assert_string_equal(frames[0].function, "inlined_caller");
        assert_int_equal(frames[0].line, inner_line);
        assert_true(text_has(frames[0].source, "inner_line = __LINE__"));
        assert_int_equal(frames[1].line, outer_line);
    }
    symbols_free(symbols);
}

static void says_nothing_of_a_rebuilt_or_missing_file(void **state) {
    (void)state;
    struct symbols *symbols = symbols_new(INFINITY);
    struct frame frames[4];
    assert_int_equal(resolve(symbols, (uintptr_t)note_caller, "0123456789abcdef", frames), 1);
    assert_null(frames[0].function);
    assert_non_null(frames[0].module);
    assert_int_equal(symbols_native(symbols, "/dev/zero", NULL, 7, frames, 4), 1);
    assert_int_equal(frames[0].offset, 7);
    assert_int_equal(symbols_native(symbols, NULL, NULL, 7, frames, 4), 1);
    assert_false(frames[0].is_user);
    symbols_free(symbols);
}

static void names_a_system_function_without_blaming_it(void **state) {
    (void)state;
    struct symbols *symbols = symbols_new(INFINITY);
    struct frame frames[4];
    resolve(symbols, (uintptr_t)dlsym(RTLD_DEFAULT, "getenv") + 1, NULL, frames);
    assert_string_equal(frames[0].function, "getenv");
    assert_false(frames[0].is_user);
    symbols_free(symbols);
}

static void tells_whose_code_it_is(void **state) {
    (void)state;
    assert_true(origin_is_user_module("/home/me/lib/libsim.so"));
    assert_true(origin_is_user_module("/home/me/python_bridge"));
    assert_false(origin_is_user_module("/home/me/.pyenv/versions/3.12.1/bin/python3.12"));
    assert_false(origin_is_user_module("/home/me/libtorch/lib/libtorch_cuda.so"));
    assert_false(origin_is_user_module("/home/me/gpuwhy/build/libgpuwhy.so"));
    assert_true(origin_is_user_source("/usr/src/app/include/sim.h"));
    assert_false(origin_is_user_source("/tmp/tmpxft_0000_0-6_a.cudafe1.stub.c"));
    assert_false(origin_is_user_source("/sw/cuda/bin/../targets/x86_64-linux/include/cuda_runtime.h"));
    assert_false(origin_is_user_function("cudaMalloc", false));
    assert_false(origin_is_user_function("__device_stub__Z1kPi", true));
    assert_true(origin_is_user_function("cudaCheck", true));
    assert_true(origin_is_user_function("simulate", false));
    assert_true(origin_is_user_python("/tmp/ipykernel_7/123.py", "<module>", 1));
    assert_true(origin_is_user_python("<string>", "<module>", 1));
    assert_false(origin_is_user_python("<string>", "__init__", 3));
    assert_false(origin_is_user_python("<frozen runpy>", "_run_code", 88));
    assert_false(origin_is_user_python("/home/me/py/lib/python3.13t/threading.py", "run", 9));
    assert_false(origin_is_user_python("/tmp/torchinductor_me/ab/cab.py", "call", 9));
}

// Writes the text, padded with spaces to the size, and asks whether that file is the user's own code.
static bool is_users_script(const char *path, const char *text, int size) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fprintf(file, "%-*s", size, text);
    fclose(file);
    bool is_user = origin_is_user_python(path, "<module>", 1);
    unlink(path);
    return is_user;
}

static void tells_an_installed_command_from_a_script_in_bin(void **state) {
    (void)state;
    const char *shim = "sys.argv[0] = sys.argv[0].removesuffix('.exe')\nsys.exit(main())\n";
    char root[] = "/tmp/gpuwhy-origin-XXXXXX", bin[64], script[80];
    assert_non_null(mkdtemp(root));
    snprintf(bin, sizeof bin, "%s/bin", root);
    snprintf(script, sizeof script, "%s/train", bin);
    assert_int_equal(mkdir(bin, 0700), 0);
    assert_false(is_users_script(script, shim, 0));
    assert_true(is_users_script(script, shim, 4096));
    assert_true(is_users_script(script, "sys.exit(train())\n", 0));
    assert_true(is_users_script(script, "", 0));

    assert_int_equal(mkfifo(script, 0600), 0); // reading it would block
    assert_true(origin_is_user_python(script, "<module>", 1));
    unlink(script);
    rmdir(bin);
    rmdir(root);
}

static void settles_what_needs_the_whole_stack(void **state) {
    (void)state;
    struct frame native[] = {
        {.function = "init_workspace", .module = "/a", .is_user = true},
        {.function = "cublasCreate_v2", .module = "/a"},
        {.function = "main", .module = "/a", .is_user = true},
    };
    symbols_settle(native, COUNT_OF(native));
    assert_false(native[0].is_user);
    assert_true(native[2].is_user);

    struct frame python[] = {
        {.function = "wrapper", .file = "<string>", .is_python = true, .is_user = true},
        {.function = "work", .file = "/a.py", .is_python = true, .is_user = true},
        {.function = "spawn_main", .file = "/usr/lib/python3.12/multiprocessing/spawn.py", .is_python = true},
        {.function = "<module>", .file = "<string>", .is_python = true, .is_user = true},
    };
    symbols_settle(python, COUNT_OF(python));
    assert_false(python[0].is_user);
    assert_true(python[1].is_user);
    assert_false(python[3].is_user);
}

static void shortens_cxx_names(void **state) {
    (void)state;
    static const char *const NAMES[][2] = {
        {"main.cold", "main"},
        {"_ZN3sim4stepEi.constprop.0", "sim::step"},
        {"_Z3addIfEvPT_", "add<float>"},
        {"_Znwm", "operator new"},
        {"_ZN12_GLOBAL__N_11fEv", "(anonymous namespace)::f"},
        {"_ZZ4mainENKUlvE_clEv", "main::{lambda()#1}::operator()"},
        {"_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector<...>::push_back"},
        {"_ZN1AlsEi", "A::operator<<"},
        {"_Znot", "_Znot"},
    };
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) assert_string_equal(demangle(&arena, NAMES[i][0]), NAMES[i][1]);
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(resolves_inlined_calls),
        cmocka_unit_test(says_nothing_of_a_rebuilt_or_missing_file),
        cmocka_unit_test(names_a_system_function_without_blaming_it),
        cmocka_unit_test(tells_whose_code_it_is),
        cmocka_unit_test(tells_an_installed_command_from_a_script_in_bin),
        cmocka_unit_test(settles_what_needs_the_whole_stack),
        cmocka_unit_test(shortens_cxx_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
