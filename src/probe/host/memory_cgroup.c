#include "probe/host/memory_cgroup.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/strings.h"
#include "probe/host/memory.h"

enum { SMALL_FILE = 1 << 16 };

static const struct {
    const char *limit, *usage, *kills, *active_cache, *inactive_cache;
    const char *throttle, *kernel_cache; // version 1 has neither
} NAMES[] = {
    [1] = {"memory.limit_in_bytes", "memory.usage_in_bytes", "memory.oom_control", "total_active_file",
           "total_inactive_file", .throttle = NULL},
    [2] = {"memory.max", "memory.current", "memory.events", "active_file", "inactive_file", "memory.high",
           "slab_reclaimable"},
};

static bool lists_memory(char *names) {
    for (const char *name; (name = strsep(&names, ","));)
        if (text_is(name, "memory")) return true;
    return false;
}

// Lines are ID:CONTROLLERS:PATH. Where both versions are mounted, the one that lists the controller has it.
static const char *own_path(char *membership, int *version) {
    const char *unified = NULL;
    for (char *line; (line = strsep(&membership, "\n"));) {
        const char *id = strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (!line) continue;
        if (text_is(id, "0") && !*controllers) unified = line;
        *version = 1;
        if (lists_memory(controllers)) return line;
    }
    *version = 2;
    return unified;
}

// Lines are ID PARENT DEVICE ROOT MOUNT-POINT OPTIONS... - TYPE SOURCE OPTIONS. In a container, ROOT is often the
// container's own cgroup.
static bool place_in_mount(char *line, const char *path, int version, struct memory_cgroup *cgroup) {
    char *tail = strstr(line, " - ");
    if (!tail) return false;
    *tail = '\0';
    tail += strlen(" - ");
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    if (version == 2 ? !text_is(type, "cgroup2") : !text_is(type, "cgroup") || !lists_memory(tail)) return false;
    for (int skipped = 0; skipped < 3; skipped++) strsep(&line, " ");
    const char *root = strsep(&line, " "), *mount = strsep(&line, " ");
    if (!mount || !text_starts(path, root)) return false;
    const char *below = text_is(root, "/") ? path : path + strlen(root);
    if ((*below && *below != '/') || text_has(below, "/..")) return false;
    int length = snprintf(cgroup->folder, sizeof cgroup->folder, "%s%s", mount, text_is(below, "/") ? "" : below);
    if (length < 0 || (size_t)length >= sizeof cgroup->folder) return false;
    cgroup->mount_length = strlen(mount);
    cgroup->version = version;
    return true;
}

bool parse_memory_cgroup(const char *membership, const char *mounts, struct memory_cgroup *cgroup) {
    *cgroup = (struct memory_cgroup){.limit = INFINITY, .hard_limit = INFINITY};
    char *groups = xstrdup(membership), *lines = xstrdup(mounts), *rest = lines;
    int version;
    const char *path = own_path(groups, &version);
    for (char *line; path && (line = strsep(&rest, "\n"));)
        if (place_in_mount(line, path, version, cgroup)) break;
    free(groups);
    free(lines);
    return cgroup->version != 0;
}

static const char *read_in(const struct memory_cgroup *cgroup, size_t length, const char *name, struct buffer *text) {
    return file_read(text, SMALL_FILE, "%.*s/%s", (int)length, cgroup->folder, name) ? buffer_text(text) : "";
}

static double number_in(const char *text) {
    return *text >= '0' && *text <= '9' ? (double)strtoull(text, NULL, 10) : NAN;
}

void memory_cgroup_read_limit(struct memory_cgroup *cgroup, struct buffer *text) {
    static const double UNLIMITED = 0x1p62; // version 1 has no word for it
    cgroup->limit = cgroup->hard_limit = INFINITY;
    if (!cgroup->version) return;
    for (size_t length = strlen(cgroup->folder); length && length >= cgroup->mount_length; length--) {
        if (cgroup->folder[length] && cgroup->folder[length] != '/') continue;
        double limit = number_in(read_in(cgroup, length, NAMES[cgroup->version].limit, text));
        if (limit < UNLIMITED) cgroup->hard_limit = fmin(cgroup->hard_limit, limit);
        const char *throttle = NAMES[cgroup->version].throttle;
        if (throttle) limit = fmin(limit, number_in(read_in(cgroup, length, throttle, text)));
        if (limit < UNLIMITED && limit <= cgroup->limit) {
            cgroup->limit = limit;
            cgroup->limit_length = length;
        }
    }
}

double memory_cgroup_used(const struct memory_cgroup *cgroup, struct buffer *text) {
    if (isinf(cgroup->limit)) return NAN;
    double usage = number_in(read_in(cgroup, cgroup->limit_length, NAMES[cgroup->version].usage, text));
    const char *stat = read_in(cgroup, cgroup->limit_length, "memory.stat", text);
    double cache = memory_field(stat, NAMES[cgroup->version].active_cache) +
                   memory_field(stat, NAMES[cgroup->version].inactive_cache);
    const char *kernel_cache = NAMES[cgroup->version].kernel_cache;
    if (kernel_cache) cache += fmax(memory_field(stat, kernel_cache), 0);
    return cache <= usage ? usage - cache : usage;
}

double memory_cgroup_oom_kills(const struct memory_cgroup *cgroup, struct buffer *text) {
    if (!cgroup->version) return NAN;
    // Version 2 counts a kill in every cgroup above the victim's too, and the victim's own may have no such file.
    size_t length = cgroup->version == 2 && !isinf(cgroup->limit) ? cgroup->limit_length : strlen(cgroup->folder);
    return memory_field(read_in(cgroup, length, NAMES[cgroup->version].kills, text), "oom_kill");
}

bool memory_cgroup_covers(const struct memory_cgroup *cgroup, const struct memory_cgroup *other) {
    size_t length = cgroup->limit_length;
    return strncmp(cgroup->folder, other->folder, length) == 0 &&
           (!other->folder[length] || other->folder[length] == '/');
}
