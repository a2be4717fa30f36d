// OptiX launches pass none of the driver's launch functions. A program gets OptiX's functions in a table that it has
// filled by dlsym("optixQueryFunctionTable"), and the launch entry of that table is replaced.
#include "preload/core/compose.h"
#include "preload/core/hooks.h"
#include "preload/cuda/cuda.h"
#include "schema/names_gl.h"

#define LAUNCH_PARAMETERS                                                                                             \
    (void *pipeline, void *stream, uint64_t parameters, size_t parameter_bytes, const void *bindings, unsigned width, \
     unsigned height, unsigned depth)
typedef int launch_function LAUNCH_PARAMETERS;

// X(ABI version, functions in the table, place of optixLaunch), from each release's optix_function_table.h
#define ABI_VERSIONS(X)      \
    X(22, 36, 28)  /* 7.0 */ \
    X(36, 37, 29)  /* 7.1 */ \
    X(41, 38, 29)  /* 7.2 */ \
    X(47, 38, 29)  /* 7.3 */ \
    X(55, 43, 34)  /* 7.4 */ \
    X(60, 43, 34)  /* 7.5 */ \
    X(68, 47, 38)  /* 7.6 */ \
    X(84, 48, 39)  /* 7.7 */ \
    X(87, 48, 39)  /* 8.0 */ \
    X(93, 50, 39)  /* 8.1 */ \
    X(105, 52, 41) /* 9.0 */ \
    X(118, 60, 49) /* 9.1 */

// Libraries in one process may ask for different versions, so each version has its own hook.
#define X(version, size, place)                                                                                     \
    static launch_function *_Atomic real_##version;                                                                 \
    static int launch_##version LAUNCH_PARAMETERS {                                                                 \
        int result = real_##version(pipeline, stream, parameters, parameter_bytes, bindings, width, height, depth); \
        if (!result) count_launch(0, 0);                                                                            \
        return result;                                                                                              \
    }
ABI_VERSIONS(X)
#undef X

static const struct abi {
    int version;
    size_t size, place;
    launch_function *_Atomic *real;
    launch_function *replacement;
} known[] = {
#define X(version, size, place) {version, size, place, &real_##version, launch_##version},
    ABI_VERSIONS(X)
#undef X
};

static bool replace_launch(int version, launch_function **table, size_t bytes) {
    for (const struct abi *abi = known; abi < known + sizeof known / sizeof known[0]; abi++) {
        if (abi->version != version || bytes != abi->size * sizeof *table || !table[abi->place]) continue;
        atomic_store(abi->real, table[abi->place]);
        table[abi->place] = abi->replacement;
        return true;
    }
    return false;
}

static const struct hook_family optix = {.libraries = {"libnvoptix.so.1"}};

LOOKUP_HOOK(optix, int, optixQueryFunctionTable,
            (int version, unsigned option_count, void *keys, const void **values, void *table, size_t bytes)) {
    int result = REAL(optixQueryFunctionTable)(version, option_count, keys, values, table, bytes);
    if (result || !table || !hook_enter()) return result;
    char number[24] = "";
    compose_number(number, sizeof number, version);
    report_fact(FACT_OPTIX_ABI, number);
    if (!replace_launch(version, table, bytes))
        report_fact(FACT_OPTIX_NOT_CHECKED,
                    "the job uses a version of OptiX whose function table gpuwhy does not know");
    hook_leave();
    return result;
}
