// The numbers by which NVIDIA's driver reports a GPU's errors.
#pragma once
#include <stdint.h>

enum xid_class {
    XID_UNKNOWN,
    XID_APPLICATION, // a program's own fault
    XID_CONTAINED,   // the hardware's, which ends only the process that met it
    XID_WHOLE_GPU,   // the hardware's, after which no work on the GPU can be trusted
};

struct xid {
    int code;
    enum xid_class class;
    const char *meaning;
};

struct xid xid_of(int64_t code);
