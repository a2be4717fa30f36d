#include "detect/detector.h"

void detect_host_leak(const struct inquiry *inquiry) {
    (void)inquiry; // PLACEHOLDER
}
