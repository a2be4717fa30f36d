// The C and C++ libraries, the dynamic linker, allocators, and gpuwhy's own hooks.
#include "knowledge/frameworks.h"

const struct frame_pattern SYSTEM_FRAMES[] = {
    {"libc.so*", NULL, TAG(PLUMBING) | TAG(NATIVE_BINDING) | TAG(PASSES_ON)},
    {"libc-*", NULL, TAG(PLUMBING) | TAG(NATIVE_BINDING)},
    {"libc-2.*", NULL, TAG(PASSES_ON)},
    {"libpthread*", NULL, TAG(PLUMBING) | TAG(NATIVE_BINDING)},
    {"libdl*", NULL, TAG(NATIVE_BINDING)},
    {"ld-*", NULL, TAG(PLUMBING) | TAG(DYNAMIC_LINKER)},
    {"ld-linux*", NULL, TAG(NATIVE_BINDING)},
    {"libstdc++*", NULL, TAG(PLUMBING) | TAG(PASSES_ON)},
    {"libgcc_s*", NULL, TAG(PLUMBING)},
    {"libffi*", NULL, TAG(NATIVE_BINDING) | TAG(PASSES_ON)},
    {"libjemalloc*", NULL, TAG(PASSES_ON)},
    {"libtcmalloc*", NULL, TAG(PASSES_ON)},
    {"libgpuwhy*", NULL, TAG(PLUMBING) | TAG(NATIVE_BINDING)},

    {NULL, "pthread_mutex_*", TAG(MUTEX)},
    {NULL, "__pthread_mutex_*", TAG(MUTEX)},
    {NULL, "___pthread_mutex_*", TAG(MUTEX)},
    {NULL, "pthread_cond_*", TAG(HANDOVER)},
    {NULL, "std::condition_variable::wait", TAG(HANDOVER)},
    {NULL, "std::__atomic_futex_unsigned*", TAG(HANDOVER)},
    {NULL, "std::thread::join", TAG(JOIN)},
    {0},
};

// The runtimes of C++ and Rust, and the logging libraries of C++.
const struct error_pattern SYSTEM_ERRORS[] = {
    {NULL, "*terminate called *", ERROR_LAST_WORDS},
    {NULL, "*libc++abi: terminating*", ERROR_LAST_WORDS},
    {NULL, "*Check failed: *", ERROR_LAST_WORDS},
    {NULL, "thread * panicked at *", ERROR_LAST_WORDS},
    {0},
};
