#include "detect/detector.h"

void detect_gpu_leak(const struct inquiry *inquiry) {
    (void)inquiry; // PLACEHOLDER
}
