#include "record/host/climb.h"

#include <math.h>

static const double FIRST_FADE_SECONDS = 2, SHORTEST_PATIENCE_SECONDS = 2, PATIENCE_SHARE_OF_AGE = 0.125;

int climb_update(struct climb *climb, double age, double value, double step) {
    if (age > fmax(2 * climb->faded_at, FIRST_FADE_SECONDS)) {
        climb->record = fmin(climb->record, climb->recent_high);
        climb->recent_high = 0;
        climb->faded_at = age;
    }
    climb->recent_high = fmax(climb->recent_high, value);
    if (age - climb->rose_at > fmax(SHORTEST_PATIENCE_SECONDS, age * PATIENCE_SHARE_OF_AGE)) climb->rises = 0;
    if (value >= climb->record + step) {
        climb->record = value;
        climb->rose_at = age;
        climb->rises++;
    }
    return climb->rises;
}
