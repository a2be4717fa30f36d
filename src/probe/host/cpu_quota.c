#include "probe/host/cpu_quota.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/strings.h"

enum { LONGEST_FILE = 16384 };

// 0 for none: version 2 then says "max", and version 1 says -1.
static double cores_of(const char *folder) {
    struct buffer text = {0};
    double quota = 0, period = 0;
    if (file_read(&text, LONGEST_FILE, "%s/cpu.max", folder)) {
        char *rest;
        quota = strtod(buffer_text(&text), &rest);
        period = strtod(rest, NULL);
    } else if (file_read(&text, LONGEST_FILE, "%s/cpu.cfs_quota_us", folder)) {
        quota = strtod(buffer_text(&text), NULL);
        if (file_read(&text, LONGEST_FILE, "%s/cpu.cfs_period_us", folder)) period = strtod(buffer_text(&text), NULL);
    }
    buffer_free(&text);
    return quota > 0 && period > 0 ? quota / period : 0;
}

// A container may see its group's path on the host but have only that group mounted, which the climb ends at.
static void climb(const char *root, const char *mount, char *group, struct cpu_quota *quota) {
    for (char *cut = group + strlen(group); cut; cut = strrchr(group, '/')) {
        *cut = '\0';
        char *folder = xprintf("%s%s%s", root, mount, group);
        double cores = cores_of(folder);
        if (cores > 0 && (!quota->folder || cores < quota->cores)) {
            free(quota->folder);
            *quota = (struct cpu_quota){cores, xstrdup(folder)};
        }
        free(folder);
    }
}

bool cpu_quota_find(const char *root, int pid, struct cpu_quota *quota) {
    *quota = (struct cpu_quota){0};
    struct buffer text = {0};
    if (file_read(&text, LONGEST_FILE, "%s/proc/%d/cgroup", root, pid) && text.length) {
        char *rest;
        for (char *line = strtok_r(text.data, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
            char *controllers = strchr(line, ':'), *group = controllers ? strchr(controllers + 1, ':') : NULL;
            if (!group) continue;
            *group++ = '\0';
            if (text_is(controllers, ":"))
                climb(root, "/sys/fs/cgroup", group, quota);
            else if (text_is(controllers, ":cpu") || text_has(controllers, "cpu,") || text_ends(controllers, ",cpu"))
                climb(root, "/sys/fs/cgroup/cpu", group, quota);
        }
    }
    buffer_free(&text);
    return quota->folder != NULL;
}

static bool number_after(const struct buffer *text, const char *label, double *number) {
    const char *found = strstr(buffer_text(text), label);
    if (found) *number = strtod(found + strlen(label), NULL);
    return found != NULL;
}

bool cpu_quota_periods(const struct cpu_quota *quota, double *periods, double *throttled) {
    struct buffer text = {0};
    bool known = quota->folder && file_read(&text, LONGEST_FILE, "%s/cpu.stat", quota->folder) &&
                 number_after(&text, "nr_periods ", periods) && number_after(&text, "nr_throttled ", throttled);
    buffer_free(&text);
    return known;
}
