#include "detect/detector.h"

void detect_host_oom(const struct inquiry *inquiry) {
    (void)inquiry; // PLACEHOLDER
}
