// Compiles only if gpuwhy's declarations agree with NVIDIA's header.
#include <nvml.h>
#include <stddef.h>

#include "probe/gpu/nvml_api.h"

#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours)
#define SAME_FIELD(ours, field, theirs, their_field)            \
    SAME(offsetof(ours, field), offsetof(theirs, their_field)); \
    SAME(sizeof(((ours *)0)->field), sizeof(((theirs *)0)->their_field))

SAME(NVML_OK, NVML_SUCCESS);
SAME(NVML_NOT_SUPPORTED, NVML_ERROR_NOT_SUPPORTED);
SAME(NVML_NO_PERMISSION, NVML_ERROR_NO_PERMISSION);
SAME(NVML_TOO_SMALL, NVML_ERROR_INSUFFICIENT_SIZE);
SAME(NVML_NO_DRIVER, NVML_ERROR_DRIVER_NOT_LOADED);
SAME(NVML_GPU_LOST, NVML_ERROR_GPU_IS_LOST);
SAME(NVML_BLOCKED, NVML_ERROR_OPERATING_SYSTEM);
SAME(NVML_VERSION_MISMATCH, NVML_ERROR_LIB_RM_VERSION_MISMATCH);
SAME(NVML_TEXT_BYTES, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
SAME(NVML_TEXT_BYTES, NVML_DEVICE_NAME_V2_BUFFER_SIZE);
SAME(NVML_MEMORY_VERSION_2, nvmlMemory_v2);
SAME(sizeof(struct nvml_memory), sizeof(nvmlMemory_t));
SAME_FIELD(struct nvml_memory, total, nvmlMemory_t, total);
SAME_FIELD(struct nvml_memory, free, nvmlMemory_t, free);
SAME_FIELD(struct nvml_memory_v2, reserved, nvmlMemory_v2_t, reserved);
SAME(sizeof(struct nvml_utilization), sizeof(nvmlUtilization_t));
SAME_FIELD(struct nvml_utilization, gpu, nvmlUtilization_t, gpu);
SAME(NVML_ENTRY_V1_BYTES, sizeof(nvmlProcessInfo_v1_t));
SAME(NVML_ENTRY_V2_BYTES, sizeof(nvmlProcessInfo_v2_t));
SAME(NVML_ENTRY_V2_BYTES, sizeof(nvmlProcessInfo_t));
SAME_FIELD(struct nvml_process_entry, pid, nvmlProcessInfo_t, pid);
SAME_FIELD(struct nvml_process_entry, bytes, nvmlProcessInfo_t, usedGpuMemory);
SAME_FIELD(struct nvml_process_entry, bytes, nvmlProcessInfo_v1_t, usedGpuMemory);

SAME(NVML_SM_CLOCK, NVML_CLOCK_SM);
SAME(NVML_HARDWARE_SLOWDOWN, nvmlClocksThrottleReasonHwSlowdown);
SAME(NVML_TOO_HOT, nvmlClocksEventReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown);
SAME(NVML_POWER_BRAKE, nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
SAME(NVML_METRICS_VERSION, NVML_GPM_METRICS_GET_VERSION);
SAME(NVML_SM_ACTIVITY, NVML_GPM_METRIC_SM_UTIL);
SAME(NVML_TENSOR_ACTIVITY, NVML_GPM_METRIC_ANY_TENSOR_UTIL);
SAME(sizeof(struct nvml_metric), sizeof(nvmlGpmMetric_t));
SAME(sizeof(struct nvml_metrics) >= sizeof(nvmlGpmMetricsGet_t), 1);
SAME_FIELD(struct nvml_metric, value, nvmlGpmMetric_t, value);
SAME_FIELD(struct nvml_metrics, later, nvmlGpmMetricsGet_t, sample2);
SAME(offsetof(struct nvml_metrics, metrics), offsetof(nvmlGpmMetricsGet_t, metrics));

SAME(NVML_UNCORRECTED, NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
SAME(NVML_SINCE_DRIVER_LOAD, NVML_VOLATILE_ECC);
SAME(NVML_EXCLUSIVE_PROCESS, NVML_COMPUTEMODE_EXCLUSIVE_PROCESS);
SAME(NVML_XID_EVENT, nvmlEventTypeXidCriticalError);
SAME(sizeof(struct nvml_event), sizeof(nvmlEventData_t));
SAME_FIELD(struct nvml_event, device, nvmlEventData_t, device);
SAME_FIELD(struct nvml_event, type, nvmlEventData_t, eventType);
SAME_FIELD(struct nvml_event, data, nvmlEventData_t, eventData);
SAME(NVML_NOT_FOUND, NVML_ERROR_NOT_FOUND);
SAME(sizeof(struct nvml_process_use), sizeof(nvmlProcessUtilizationSample_t));
SAME_FIELD(struct nvml_process_use, time, nvmlProcessUtilizationSample_t, timeStamp);
SAME_FIELD(struct nvml_process_use, multiprocessors, nvmlProcessUtilizationSample_t, smUtil);
