// Names processes as their users know them: the Ray actor, the DataLoader worker.
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/strings.h"
#include "probe/process.h"
#include "record/host/watch.h"

#include "schema/names_host.h"

enum { LONGEST_COMMAND = 1024, LONGEST_ENVIRONMENT = 1 << 20, LONGEST_NAME = 96 };

static const char DATA_LOADER[] = NAME_DATA_LOADER, SPAWNED[] = "multiprocessing worker", FORKED[] = "forked worker";
static const char FORK_SERVER[] = "multiprocessing fork server";

static bool holds(const struct buffer *text, const char *part) {
    return memmem(buffer_text(text), text->length, part, strlen(part)) != NULL;
}

static double setting(const struct buffer *environment, const char *prefix, double otherwise) {
    for (size_t at = 0; at < environment->length; at += strlen(environment->data + at) + 1)
        if (text_starts(environment->data + at, prefix)) return strtod(environment->data + at + strlen(prefix), NULL);
    return otherwise;
}

// Ray's defaults, from its ray_config_def.h.
static void read_ray_settings(struct host_watch *watch, int pid) {
    // It is empty while the program is being loaded, and when it is ending.
    if (!file_read(&watch->text, LONGEST_ENVIRONMENT, "/proc/%d/environ", pid) || !watch->text.length) return;
    bool is_on = setting(&watch->text, "RAY_memory_monitor_refresh_ms=", 250) > 0;
    watch->ray_share = is_on ? fmin(setting(&watch->text, "RAY_memory_usage_threshold=", 0.95), 1) : 0;
    watch->ray_least_free = setting(&watch->text, "RAY_min_memory_free_bytes=", -1);
}

// The title is "ray::IDLE", "ray::function", "ray::Class" or "ray::Class.method".
static void name_ray_worker(struct recorder *recorder, struct member *member, const char *title) {
    bool is_idle = text_starts(title, "IDLE");
    if (is_idle && watched(member)->is_ray_worker) return;
    watched(member)->is_ray_worker = true;
    int length = (int)strcspn(title, ".( ");
    bool is_actor = title[length] == '.' || isupper((unsigned char)title[title[0] == '_']);
    char name[LONGEST_NAME];
    snprintf(name, sizeof name, "Ray %s %.*s", is_actor ? "actor" : "task", length, title);
    if (!text_is(member->row.name, name)) record_name(recorder, member, is_idle ? "Ray worker" : name);
}

// The lowest number that no live sibling has, so each epoch's workers count from 0 again.
static void name_worker(struct recorder *recorder, struct member *member, const char *role) {
    if (watched(member)->role == role) return;
    struct map taken = {0};
    for (size_t i = 0; i < recorder->members.count; i++) {
        const struct member *other = recorder->members.items[i];
        if (other->row.parent == member->row.parent && watched(other) && watched(other)->role == role)
            map_set(&taken, (uint64_t)watched(other)->number, 1);
    }
    int number = 0;
    while (map_get(&taken, (uint64_t)number)) number++;
    map_free(&taken);
    watched(member)->role = role;
    watched(member)->number = number;
    char name[LONGEST_NAME];
    snprintf(name, sizeof name, "%s %d", role, number);
    record_name(recorder, member, name);
}

static void name_once(struct recorder *recorder, struct member *member, const char *name) {
    if (!text_is(member->row.name, name)) record_name(recorder, member, name);
}

void watch_unname(struct recorder *recorder, struct host_watch *watch, struct member *member) {
    if (!watched(member)->role || !file_read(&watch->text, LONGEST_COMMAND, "/proc/%d/cmdline", member->row.pid) ||
        !watch->text.length)
        return;
    char *name = process_short_name(watch->text.data, watch->text.length);
    record_name(recorder, member, name);
    free(name);
}

void watch_name(struct recorder *recorder, struct host_watch *watch, struct member *member) {
    struct watched_process *process = watched(member);
    if (recorder->now < process->name_due || process->role == DATA_LOADER) return;
    // Programs retitle themselves soon after they start, but Ray's idle workers do when they are given an actor.
    double longest_wait = text_is(member->row.name, "Ray worker") ? 1 : 10;
    process->name_due = recorder->now + fmin((recorder->now - process->first_seen) / 2, longest_wait);

    struct buffer *text = &watch->text;
    if (!file_read(text, LONGEST_NAME, "/proc/%d/comm", member->row.pid)) return;
    bool is_python = text_starts(buffer_text(text), "python") || text_starts(buffer_text(text), "pt_main_thread");
    if (text_is(buffer_text(text), "pt_data_worker\n")) {
        name_worker(recorder, member, DATA_LOADER);
    } else if (text_is(buffer_text(text), "raylet\n")) {
        read_ray_settings(watch, member->row.pid);
        name_once(recorder, member, NAME_RAYLET);
    } else if (!file_read(text, LONGEST_COMMAND, "/proc/%d/cmdline", member->row.pid) ||
               text_starts(member->row.name, "rank ")) {
        return;
    } else if (holds(text, "ray::DashboardAgent") || holds(text, "ray::RuntimeEnvAgent")) {
        name_once(recorder, member, NAME_RAY_AGENT);
    } else if (text_starts(buffer_text(text), "ray::")) {
        name_ray_worker(recorder, member, buffer_text(text) + strlen("ray::"));
    } else if (holds(text, "from multiprocessing.resource_tracker import")) {
        name_once(recorder, member, "multiprocessing resource tracker");
    } else if (holds(text, "from multiprocessing.forkserver import") && !process->is_forked) {
        name_once(recorder, member, FORK_SERVER);
    } else if (holds(text, "from multiprocessing.")) {
        name_worker(recorder, member, SPAWNED);
    } else if (is_python && process->is_forked) {
        name_worker(recorder, member, FORKED);
    }
}
