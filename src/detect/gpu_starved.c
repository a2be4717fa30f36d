#include "detect/detector.h"

void detect_gpu_starved(const struct inquiry *inquiry) {
    (void)inquiry; // PLACEHOLDER
}
