// The frameworks and libraries that gpuwhy knows. Each is a file of data in frameworks/ and a name in a list here.
// A field that does not apply is left out. Text for people is in Markdown.
#pragma once
#include "knowledge/classes.h"
#include "knowledge/errors.h"
#include "knowledge/frames.h"
#include "knowledge/gpu_code.h"
#include "schema/site_kinds.h"

// These compute, and have a `struct framework`.
#define EACH_FRAMEWORK(X) X(PYTORCH) X(JAX) X(TENSORFLOW) X(ONNXRUNTIME) X(CUPY)
// Of these, only the frames are known.
#define EACH_LIBRARY(X) \
    X(PYTHON) X(SYSTEM) X(NVIDIA) X(RAY) X(MODELS) X(COMPILERS) X(PARALLEL) X(INTERACTIVE) X(SERVERS)

// A framework's own allocator of GPU memory.
struct pool {
    const char *name, *title;
    const char *callers[2];     // a part of the path of the module that calls the driver for it
    const char *also_on_stack;  // where users can call that module too, one that shows the call to be the pool's
    enum site_kind buffer_kind; // of the sites inside it, if in_use_metric is set
    const char *in_use_metric, *reserved_metric; // NULL if its inside can never be seen
    const char *peak_metric, *limit_metric;
    bool is_open_or_absent;  // when its inside cannot be seen, the framework is using no pool
    bool shrinks_in_silence; // its reserved figure stands still when it gives memory back
    // It may take its memory through a user's allocator, which may also unmap it under live buffers.
    bool calls_allocators;
    // The start of the name of a module that answers a refusal by emptying the cache and asking again.
    const char *retrying_module;

    // Each of these is a name, to be put in a sentence.
    const char *inspect;     // how its user can look inside
    const char *empty_cache; // the call that gives idle memory back
    const char *set_limit;   // the call that caps it
    const char *limit;       // the share of the device that it may take, unless that is preallocation.share
    // For a pool that takes its whole share at the start. Each is a variable, or one with its value.
    struct {
        const char *off[2];
        const char *share[2];       // two names, of which only one may be set
        const char *share_evidence; // the key under which a finding proposes a share
        const char *gives_back;
    } preallocation;

    // The variable that lists its options, and the one that is read only if that is unset.
    const char *options[2];
    const char *defragmenting_option;

    // Each of these is advice.
    const char *release;            // how to make it leave memory to others
    const char *shrink;             // how to need less
    const char *defragment;         // how to keep idle memory in one piece, if no option does
    const char *defragmented_by[2]; // the settings that show this to have been done
    const char *kept_buffers;       // how to stop keeping a buffer from every step
    const char *kept_graph;         // likewise for a buffer made in a forward pass
    const char *graph_pools;        // how to set less aside for CUDA graphs; NULL if a capture gets no pool of its own
};

// A cache of a GPU library's handles, which fills as a leak does.
struct handle_cache {
    const char *library, *module; // the starts of the names of the library, and of a module on the stack
    const char *summary, *fix;
};

struct framework {
    const char *key, *title, *package; // in the recording, for people, and for pip
    const char *folders[2];            // a part of the path of its Python files
    const char *core_files[3];         // patterns for the path of a module that it always loads, and then NULL
    const char *libraries[2];          // the starts of the names of those in which it allocates host memory
    const char *cuda_sibling;          // what a CUDA build has in the same folder as a core file
    const struct frame_pattern *frames;

    // Counts what it allocates as it computes on the CPU. One without this computes on threads of its own.
    const char *cpu_bytes_metric;
    const char *platform_variables[2]; // which keep it off the GPU when set to "cpu"; the current one first
    struct {
        const char *fact;    // the GPUs that it holds code for
        const char *library; // the start of the name of the one that holds it
        const char *query;   // how its user can list them
    } architectures;

    const struct published_build *builds; // for CUDA
    const char *use_gpu;                  // advice for a job that never launches a kernel
    const char *fewer_launches;           // advice for one whose kernels are shorter than their launches
    const char *cpu_module;               // and for one whose forward pass is partly on the CPU
    struct {
        const char *metric, *fix; // counts the programs that it runs, of which a step should have few
    } eager;
    struct pool pool;
    struct handle_cache handle_cache;
};

#define X(name) extern const struct framework name;
EACH_FRAMEWORK(X)
#undef X
#define X(name) extern const struct frame_pattern name##_FRAMES[];
EACH_LIBRARY(X)
#undef X
#define X(name) FRAMEWORK_##name,
enum { EACH_FRAMEWORK(X) FRAMEWORK_COUNT };
#undef X

extern const struct framework *const FRAMEWORKS[FRAMEWORK_COUNT];
extern const struct frame_pattern *const OTHER_FRAMES[]; // ends with NULL

bool framework_has_file(const struct framework *framework, const char *file);
const struct framework *framework_of_library(const char *name); // NULL for none

// Every framework has one pool.
enum { POOL_COUNT = FRAMEWORK_COUNT };

static inline const struct pool *pool_at(size_t index) {
    return &FRAMEWORKS[index]->pool;
}

size_t pool_index(const struct pool *pool);
// Each gives NULL for none.
const struct pool *pool_named(const char *name);
const struct pool *pool_of_buffers(enum site_kind kind);
// The pool for which `caller`, one of these frames, asked the driver for memory.
const struct pool *pool_of_call(const struct frame *caller, const struct frame *frames, size_t count);
