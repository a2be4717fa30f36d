#include "knowledge/nccl.h"

#include "base/alloc.h"
#include "schema/names_waits.h"
#include "schema/wire.h"

const char *collective_operation_name(unsigned operation) {
    static const char *const NAMES[WIRE_OPERATION_COUNT] = {[WIRE_ALL_REDUCE] = "all-reduce",
                                                            [WIRE_REDUCE] = "reduce",
                                                            [WIRE_BROADCAST] = "broadcast",
                                                            [WIRE_ALL_GATHER] = "all-gather",
                                                            [WIRE_REDUCE_SCATTER] = "reduce-scatter",
                                                            [WIRE_ALL_TO_ALL] = "all-to-all",
                                                            [WIRE_GATHER] = "gather",
                                                            [WIRE_SCATTER] = "scatter",
                                                            [WIRE_SEND] = OPERATION_SEND,
                                                            [WIRE_RECEIVE] = OPERATION_RECEIVE};
    return operation < COUNT_OF(NAMES) ? NAMES[operation] : "call";
}

const char *collective_type_name(unsigned type) {
    static const char *const NAMES[] = {"int8",    "uint8",   "int32",   "uint32",   "int64",       "uint64",
                                        "float16", "float32", "float64", "bfloat16", "float8_e4m3", "float8_e5m2"};
    return type < COUNT_OF(NAMES) ? NAMES[type] : "items";
}
