#include "detect/detector.h"

void detect_stalled(const struct inquiry *inquiry) {
    (void)inquiry; // PLACEHOLDER
}
