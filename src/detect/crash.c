#include "detect/detector.h"

void detect_crash(const struct inquiry *inquiry) {
    (void)inquiry; // PLACEHOLDER
}
