#include "record/glance.h"

#include "base/clock.h"
#include "record/ticks.h"

void record_glance(int pid, struct row_sink sink) {
    const double never = 1e9;
    struct recorder_requests requests = {0};
    struct recorder *recorder = recorder_open((struct recorder_options){.sink = sink,
                                                                        .requests = &requests,
                                                                        .pid = pid,
                                                                        .started = clock_monotonic(),
                                                                        .stall_after = never,
                                                                        .attached = true,
                                                                        .is_glance = true});
    recorder_tick(recorder);
    requests.stacks = true;
    do recorder_tick(recorder);
    while (requests.owes_stacks);
    recorder_close(recorder);
}
