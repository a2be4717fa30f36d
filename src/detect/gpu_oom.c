#include "detect/detector.h"

void detect_gpu_oom(const struct inquiry *inquiry) {
    (void)inquiry; // PLACEHOLDER
}
