// Compiles only if preload/cuda/api.h agrees with the toolkit's header.
#if __has_include(<cuda.h>)
#include <cuda.h>

#include "preload/cuda/api.h"

#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours)
#define SAME_FIELD(ours, field, theirs, their_field)                   \
    SAME(offsetof(struct ours, field), offsetof(theirs, their_field)); \
    SAME(sizeof((struct ours *)0)->field, sizeof((theirs *)0)->their_field)

SAME(CU_OK, CUDA_SUCCESS);
SAME(CU_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY);
SAME(CU_DEINITIALIZED, CUDA_ERROR_DEINITIALIZED);
SAME(CU_NO_DEVICE, CUDA_ERROR_NO_DEVICE);
SAME(CU_NOT_FOUND, CUDA_ERROR_NOT_FOUND);
SAME(CU_NOT_READY, CUDA_ERROR_NOT_READY);
SAME(CU_ASSERT, CUDA_ERROR_ASSERT);
SAME(CU_LOCATION_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE);
SAME(CU_LOCATION_HOST, CU_MEM_LOCATION_TYPE_HOST);
SAME(CU_LOCATION_LAST_HOST, CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT);
SAME(CU_ALLOCATION_MANAGED, CU_MEM_ALLOCATION_TYPE_MANAGED);
SAME(CU_POOL_RELEASE_THRESHOLD, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
SAME(CU_POOL_RESERVED, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
SAME(CU_CAPTURE_WRONG_THREAD, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
SAME(CU_CAPTURE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED);
SAME(CU_ARRAY_LAYERED, CUDA_ARRAY3D_LAYERED);
SAME(CU_ARRAY_CUBEMAP, CUDA_ARRAY3D_CUBEMAP);
SAME(CU_ARRAY_SPARSE, CUDA_ARRAY3D_SPARSE);
SAME(CU_ARRAY_DEFERRED, CUDA_ARRAY3D_DEFERRED_MAPPING);

SAME_FIELD(cu_array_descriptor, width, CUDA_ARRAY_DESCRIPTOR, Width);
SAME_FIELD(cu_array_descriptor, height, CUDA_ARRAY_DESCRIPTOR, Height);
SAME_FIELD(cu_array_descriptor, format, CUDA_ARRAY_DESCRIPTOR, Format);
SAME_FIELD(cu_array_descriptor, channels, CUDA_ARRAY_DESCRIPTOR, NumChannels);
SAME_FIELD(cu_array3d_descriptor, width, CUDA_ARRAY3D_DESCRIPTOR, Width);
SAME_FIELD(cu_array3d_descriptor, height, CUDA_ARRAY3D_DESCRIPTOR, Height);
SAME_FIELD(cu_array3d_descriptor, depth, CUDA_ARRAY3D_DESCRIPTOR, Depth);
SAME_FIELD(cu_array3d_descriptor, format, CUDA_ARRAY3D_DESCRIPTOR, Format);
SAME_FIELD(cu_array3d_descriptor, channels, CUDA_ARRAY3D_DESCRIPTOR, NumChannels);
SAME_FIELD(cu_array3d_descriptor, flags, CUDA_ARRAY3D_DESCRIPTOR, Flags);
SAME_FIELD(cu_allocation_properties, location.type, CUmemAllocationProp, location.type);
SAME_FIELD(cu_allocation_properties, location.id, CUmemAllocationProp, location.id);
SAME_FIELD(cu_allocation_properties, type, CUmemPoolProps, allocType);
SAME_FIELD(cu_allocation_properties, location, CUmemPoolProps, location);
SAME_FIELD(cu_launch_config, stream, CUlaunchConfig, hStream);
SAME(sizeof(struct cu_ipc_handle), sizeof(CUipcMemHandle));

// The linter may find an older toolkit's header.
#if CUDA_VERSION >= 13050
SAME(CU_LOCATION_DOMAIN, CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN);
SAME_FIELD(cu_location, domain_device, CUmemLocation, localized.deviceId);
#endif
#endif
