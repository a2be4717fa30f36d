#include "record/nvml/health.h"

#include <math.h>

#include "schema/names_nvml.h"

struct health_figures health_figures_of(const struct nvml_round *round, int device) {
    struct gpu_health health =
        round->asked.healths >> device & 1 ? round->healths[device] : (struct gpu_health){NAN, NAN, NAN, NAN, NAN};
    bool is_lost = round->asked.devices >> device & 1 && round->readings[device].memory_result == NVML_GPU_LOST;
    return (struct health_figures){{{METRIC_GPU_ECC_ERRORS, health.ecc_errors},
                                    {METRIC_GPU_REMAPPED_ROWS, health.remapped_rows},
                                    {METRIC_GPU_REMAP_PENDING, health.remap_pending},
                                    {METRIC_GPU_REMAP_FAILED, health.remap_failed},
                                    {METRIC_GPU_EXCLUSIVE, health.exclusive},
                                    {METRIC_GPU_LOST, is_lost ? 1 : NAN}}};
}
