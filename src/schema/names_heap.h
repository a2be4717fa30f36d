// What is read of a Python process's variables. A holder's figures include all that it leads to.
#pragma once

// Of a process.
#define METRIC_HEAP_READS "heap.reads"             // how often its variables have been read
#define METRIC_HEAP_OBJECTS "heap.objects"         // visited in the last read
#define METRIC_HEAP_CPU_SECONDS "heap.cpu_seconds" // that all its reads took
#define FACT_HEAP_WATCHED "heap.watched"           // "1" if its variables are read when it grows
#define FACT_HEAP_UNREAD "heap.unread"             // why a read that was due did not take place

// Of a holder, at each read.
#define METRIC_HOLDER_ITEMS "holder.items"
#define METRIC_HOLDER_LIMIT "holder.limit" // of all the containers that its path stands for
#define METRIC_HOLDER_HOST "holder.host_bytes"
#define METRIC_HOLDER_GPU "holder.gpu_bytes"
#define METRIC_HOLDER_SHARED "holder.shared_bytes"
#define METRIC_HOLDER_PINNED "holder.pinned_bytes"
#define METRIC_HOLDER_DESCRIPTORS "holder.descriptors"
#define METRIC_HOLDER_HANDLES "holder.handles"       // the GPU driver's objects
#define METRIC_HOLDER_UNSIZED "holder.unsized"       // objects whose memory cannot be measured, such as Arrow's tables
#define METRIC_HOLDER_ALIASED "holder.aliased_bytes" // what other variables lead to as well
// Of a holder and a site: how much of what the site made it keeps, in bytes or in objects.
#define METRIC_HOLDER_SITE "holder.site"

// In the order of enum resource.
#define RESOURCE_METRICS                                                                                              \
    {                                                                                                                 \
        METRIC_HOLDER_HOST, METRIC_HOLDER_GPU, METRIC_HOLDER_SHARED, METRIC_HOLDER_PINNED, METRIC_HOLDER_DESCRIPTORS, \
            METRIC_HOLDER_HANDLES, METRIC_HOLDER_UNSIZED                                                              \
    }
