// The sentences on where a run's time went.
#include <math.h>

#include "base/strings.h"
#include "report/phrases.h"

static const char *gpu_text(struct phrases *phrases, const struct pace *pace) {
    if (isnan(pace->gpu_busy)) return "";
    const char *text = phrase(phrases, "GPU busy %.0f%%", 100 * pace->gpu_busy);
    if (isnan(pace->multiprocessors)) return text;
    const char *tensor =
        isnan(pace->tensor_cores) ? "" : phrase(phrases, ", tensor cores %.0f%%", 100 * pace->tensor_cores);
    return phrase(phrases, "%s (SMs %.0f%%%s)", text, 100 * pace->multiprocessors, tensor);
}

const char *phrase_time_share(struct phrases *phrases, const struct time_share *share, const char *amount) {
    const char *place = share->location.where ? phrase_place(phrases, share->location.where) : NULL;
    if (!share->phase) return phrase(phrases, "%s %s", or_empty(place), amount);
    return place ? phrase(phrases, "%s %s (%s)", share->phase, amount, place)
                 : phrase(phrases, "%s %s", share->phase, amount);
}

const char *phrase_time(struct phrases *phrases, const struct verdict *verdict) {
    if (!verdict->paces.count) return "";
    const struct pace *pace = verdict->paces.items;
    const char *parts = "";
    double left = 100;
    for (size_t i = 0; i < pace->phase_count; i++) {
        double percent = fmin(round(100 * pace->phases[i].share), left);
        left -= percent;
        parts = phrase_join(phrases, parts, ", ",
                            phrase_time_share(phrases, &pace->phases[i], phrase(phrases, "%.0f%%", percent)));
    }
    if (*parts && left > 0) parts = phrase(phrases, "%s, the rest %.0f%%", parts, left);
    const char *text = phrase_join(phrases, gpu_text(phrases, pace), "; ", parts);
    if (verdict->paces.count == 1 || !*text) return text;
    return isnan(pace->rank) ? phrase(phrases, "in pid %d: %s", pace->location.pid, text)
                             : phrase(phrases, "in rank %.0f: %s", pace->rank, text);
}
