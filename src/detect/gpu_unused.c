#include "detect/detector.h"

void detect_gpu_unused(const struct inquiry *inquiry) {
    (void)inquiry; // PLACEHOLDER
}
