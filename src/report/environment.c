#include "report/environment.h"

#include <stdlib.h>

#include "base/strings.h"
#include "base/units.h"
#include "schema/names.h"
#include "schema/names_env.h"
#include "schema/names_host.h"

enum { MOST_SETTINGS = 400 };

static const struct {
    const char *key, *name;
} RUN_FACTS[] = {
    {FACT_COMMAND, "command"},       {FACT_DIRECTORY, "directory"}, {FACT_HOST, "host"},
    {FACT_LAUNCHER, "launcher"},     {FACT_JOB_ID, "job id"},       {FACT_RANK, "rank"},
    {FACT_WORLD_SIZE, "world size"}, {FACT_VERSION, "gpuwhy"},
};

// Either said by another fact, or the detectors' own business.
static const char *const UNLISTED[] = {"run.",           "process.",       "assert.",
                                       FACT_NOT_CHECKED, FACT_HOST_MEMORY, FACT_SHM_SIZE};
static const char *const BYTE_FACTS[] = {
    FACT_HOST_LIMIT, FACT_HOST_HARD_LIMIT, FACT_RAY_LIMIT, FACT_MEMORY, FACT_MEMORY_AVAILABLE, FACT_SWAP, FACT_SHM};
static const char *const INCIDENTAL_ENDINGS[] = {"_ID", "_JOBID", "_PORT", "_PID", "job id", "memory_available"};
static const char *const HOST_ENDINGS[] = {"NODELIST", "NODENAME", "HOSTNAME", "_HOST", "_ADDR", "_ADDRESS", "host"};

static bool ends_in_any(const char *name, const char *const *endings, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (text_ends(name, endings[i])) return true;
    return false;
}

static void add_setting(setting_list *settings, const char *name, const char *value) {
    *LIST_PUSH(settings) =
        (struct setting){name, or_empty(value), ends_in_any(name, INCIDENTAL_ENDINGS, COUNT_OF(INCIDENTAL_ENDINGS)),
                         ends_in_any(name, HOST_ENDINGS, COUNT_OF(HOST_ENDINGS))};
}

const char *setting_value(const setting_list *settings, const char *name) {
    for (size_t i = 0; i < settings->count; i++)
        if (text_is(settings->items[i].name, name)) return settings->items[i].value;
    return NULL;
}

static const char *name_of(const char *key) {
    if (text_starts(key, FACT_VARIABLE)) return key + strlen(FACT_VARIABLE);
    return text_starts(key, "env.") ? key + strlen("env.") : key;
}

static const char *on_one_line(struct phrases *phrases, const char *lines) {
    const char *text = "";
    for (char *rest = arena_strdup(&phrases->arena, lines); rest;)
        text = phrase_join(phrases, text, " ", strsep(&rest, "\n"));
    return text;
}

static int alphabetically(const void *one, const void *other) {
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

// Libraries are recorded in the order in which they were noticed, which differs from run to run.
static const char *with_words_sorted(struct phrases *phrases, const char *words) {
    LIST(const char *) list = {0};
    for (char *rest = arena_strdup(&phrases->arena, or_empty(words)); rest;) *LIST_PUSH(&list) = strsep(&rest, " ");
    if (list.count) qsort((void *)list.items, list.count, sizeof *list.items, alphabetically);
    const char *text = "";
    for (size_t i = 0; i < list.count; i++) text = phrase_join(phrases, text, " ", list.items[i]);
    free((void *)list.items);
    return text;
}

static void add_facts(struct phrases *phrases, setting_list *settings, const struct row_fact *facts, size_t count) {
    for (size_t i = 0; i < count && settings->count < MOST_SETTINGS; i++) {
        const char *key = facts[i].key, *value = facts[i].value;
        bool is_listed = !setting_value(settings, name_of(key));
        for (size_t j = 0; j < COUNT_OF(UNLISTED); j++) is_listed &= !text_starts(key, UNLISTED[j]);
        if (!is_listed) continue;
        for (size_t j = 0; j < COUNT_OF(BYTE_FACTS); j++)
            if (text_is(key, BYTE_FACTS[j])) value = phrase(phrases, "%s", bytes_text(strtod(value, NULL)).text);
        if (text_is(key, FACT_ALLOCATOR_SETTINGS)) value = on_one_line(phrases, value);
        if (text_is(key, FACT_LIBRARIES)) value = with_words_sorted(phrases, value);
        add_setting(settings, name_of(key), value);
    }
}

static int by_name(const void *one, const void *other) {
    return strcmp(((const struct setting *)one)->name, ((const struct setting *)other)->name);
}

setting_list environment_of(struct phrases *phrases, const struct model *model) {
    setting_list settings = {0};
    for (size_t i = 0; i < COUNT_OF(RUN_FACTS); i++) {
        const char *value = model_fact(model, 0, RUN_FACTS[i].key);
        if (value) add_setting(&settings, RUN_FACTS[i].name, value);
    }
    for (size_t i = 0; i < model->devices.count; i++) {
        const struct row_device *device = &model->devices.items[i];
        const char *value =
            phrase_join(phrases, device->name, ", ",
                        device->total_bytes > 0 ? phrase(phrases, "%s", bytes_text(device->total_bytes).text) : "");
        if (device->compute_capability) value = phrase(phrases, "%s, sm_%d", value, device->compute_capability);
        add_setting(&settings, phrase(phrases, "GPU %d", device->index), value);
    }
    size_t fixed = settings.count;
    add_facts(phrases, &settings, model->facts.items, model->facts.count);
    for (size_t i = 0; i < model->processes.count; i++)
        add_facts(phrases, &settings, model->processes.items[i]->facts.items, model->processes.items[i]->facts.count);
    if (settings.count > fixed) qsort(settings.items + fixed, settings.count - fixed, sizeof *settings.items, by_name);
    return settings;
}
