#include "knowledge/xids.h"

#include "base/alloc.h"

// Those that both code and hardware can cause, such as 45 for work that was cleared away, prove nothing.
static const struct xid XIDS[] = {
    {13, XID_APPLICATION, "an exception in a kernel"},
    {31, XID_APPLICATION, "a page fault on the GPU"},
    {43, XID_APPLICATION, "a program's work was stopped after its fault"},

    {48, XID_CONTAINED, "an uncorrectable error in its memory"},
    {74, XID_CONTAINED, "an error on NVLink"},
    {94, XID_CONTAINED, "a memory error that was contained"},

    {62, XID_WHOLE_GPU, "an internal controller has halted"},
    {64, XID_WHOLE_GPU, "a bad row of memory could not be replaced"},
    {79, XID_WHOLE_GPU, "it has fallen off the bus"},
    {95, XID_WHOLE_GPU, "a memory error that could not be contained"},
    {119, XID_WHOLE_GPU, "its system processor does not answer"},
    {120, XID_WHOLE_GPU, "an error in its system processor"},
    {140, XID_WHOLE_GPU, "a memory error from which the driver could not recover"},
};

struct xid xid_of(int64_t code) {
    for (size_t i = 0; i < COUNT_OF(XIDS); i++)
        if (XIDS[i].code == code) return XIDS[i];
    return (struct xid){0, XID_UNKNOWN, "an error that gpuwhy does not know"};
}
