// NCCL's operations and types, by name.
#pragma once

const char *collective_operation_name(unsigned operation); // one of schema/wire.h
const char *collective_type_name(unsigned type);           // an ncclDataType_t
