// What a process keeps more and more of, on a GPU or on the host, and whether that is a leak.
#pragma once
#include "analysis/gpu/failure.h"
#include "analysis/growth.h"
#include "analysis/host/lines.h"

enum leak_cause {
    LEAK_ON_GPU, // its site's kind says more
    LEAK_UNKNOWN,
    LEAK_NATIVE_HEAP,
    LEAK_PYTHON_OBJECTS,
    LEAK_MAPPING,
    LEAK_THREADS,
    LEAK_PINNED,
    LEAK_SHARED_MEMORY,
    LEAK_COPY_ON_WRITE,
    LEAK_RETENTION,
    LEAK_IN_REGION,
    LEAK_PROCESSES,
    LEAK_DESCRIPTORS,
};

// Why growth is no alarm.
enum excuse {
    EXCUSE_NONE,
    // By its place in the job's work.
    EXCUSE_LOADED,
    EXCUSE_MAY_HAVE_LOADED,
    EXCUSE_GIVEN_BACK,
    EXCUSE_WORKER_ENDED,
    EXCUSE_MINOR_STAGE,
    EXCUSE_ONE_PASS,
    EXCUSE_TURNS_OVER,
    EXCUSE_SLOWS,
    // By what it is.
    EXCUSE_CHANGES_HANDS,
    EXCUSE_WORKING_SET,
    EXCUSE_NEW_CODE,
    EXCUSE_PART_OF_ANOTHER,
    EXCUSE_GRAPHS_GONE,
    EXCUSE_FILLING,
    EXCUSE_SETTLING,
    EXCUSE_BOUNDED,
    // By how much of it has been seen.
    EXCUSE_TINY,
    EXCUSE_SMALL,
    EXCUSE_SLOW,
    EXCUSE_BRIEF,
    EXCUSE_UNFINISHED,
    EXCUSE_NOT_READ_SINCE,
};

// One line's growth on a GPU, or one process's on the host.
struct leak_part {
    enum leak_cause cause;
    const struct process *process;
    int device;
    const struct site *site;     // the one that grows most; NULL for growth that no call accounts for
    int stack;                   // to blame
    const struct series *series; // the one to show; may be NULL
    struct growth growth;        // of its bytes, or of its count if it has no size
    double bytes_per_second, objects_per_second;
    double alarm_bytes, alarm_objects; // either is enough for an alarm; 0 objects for no such number
    enum excuse excuse;
    bool is_beyond_limits; // what grows in containers that will fit has been taken out of its rates
    bool may_be_loading;   // nothing but the end of the process says that it is not

    const struct pool *pool; // on a GPU: all that can be seen is this pool's growth
    double objects, created; // at the end of the trend
    bool is_measured;        // the bytes are NVML's growth in step with it
    bool is_resized;         // a fixed number of buffers that get larger
    struct top_lines lines;  // on the host
    double overhead;         // the bytes a second that the allocator takes beyond what those lines keep
};

typedef LIST(struct leak_part) part_list;

// Parts that make one finding, the heaviest first. Release it with free(parts.items).
struct leak {
    part_list parts;
};

// leak.c
double leak_bytes_per_second(const struct leak *leak);
double leak_grown_bytes(const struct leak *leak);
void parts_sort(part_list *parts);
// Whether it is enough for an alarm. A run that is not over needs more, as loading heads for the limit too.
enum excuse leak_weigh(const struct leak *leak, double seconds_left, bool is_over);

// excuses.c: sets the excuse of growth that its place in the job's work accounts for. `series` is the one that grows,
// and `capacity` the most that it could reach.
void part_judge(const struct clocks *clocks, struct leak_part *part, const struct series *series, double capacity);
double turns_between(const struct clocks *clocks, double from, double to); // of any loop around whole passes, at least

// gpu.c and its kin. Each list is heaviest first.
part_list gpu_parts(struct gpu_user user, struct trend_window chosen);
const char *gpu_part_cause(const struct leak_part *part);
// Gives the growth that NVML sees beyond the allocations to the objects that pile up with it, or a part of its own.
void add_gpu_overhead(part_list *parts, struct gpu_user user, const struct clocks *clocks);
void add_growth_in_closed_pool(part_list *parts, struct gpu_user user, const struct clocks *clocks);
enum excuse gpu_part_excuse(const struct leak_part *part, struct gpu_user user);
void judge_graph_pools(part_list *parts, struct gpu_user user, double end);
// The largest that led up to the failure; it has no parts if there is none.
struct leak gpu_leak_before(const struct failure *failure, struct trend_window chosen);

// host.c and its kin.
typedef LIST(struct leak) leak_list;
// Like processes make one leak, and the most bytes come first.
leak_list host_leaks(const struct model *model, struct trend_window chosen);
void leaks_free(leak_list *leaks);
bool host_part_of(const struct clocks *clocks, enum leak_cause cause, const struct series *series, double least,
                  struct leak_part *part);
double host_part_rate(const struct model *model, const struct leak_part *part, const char *metric); // of its process
enum leak_cause host_cause_of_site(const struct site *site);                                        // of a private kind
bool find_private_part(const struct clocks *clocks, struct leak_part *part);
bool find_copied_part(const struct clocks *clocks, struct leak_part *part);

static inline double part_seconds(const struct leak_part *part) {
    return trend_seconds(&part->growth.trend);
}

static inline double part_bytes(const struct leak_part *part) {
    return part->bytes_per_second * part_seconds(part);
}
