// What is sampled from NVML.
#pragma once

// Of a device.
#define METRIC_GPU_USED "gpu.used"               // total less free, so the driver's own reserve is in it
#define METRIC_GPU_UTILIZATION "gpu.utilization" // 0 to 1
// Of a process on a device, the job's or a neighbour's. It drops to 0 when the process leaves the device.
#define METRIC_GPU_PROCESS_BYTES "gpu.process_bytes"

#define FACT_NVML_STATE "nvml.state"             // "ok", or why NVML cannot be used
#define FACT_NVML_PER_PROCESS "nvml.per_process" // "0" once its per-process figures prove unusable
