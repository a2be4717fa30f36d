// Names sets of ranks and hosts in few words.
#include <stdlib.h>

#include "base/ranges.h"
#include "verdict/merge/job.h"

enum { MOST_NAMES = 4 };

static const char *keep(const struct merge *merge, struct buffer *text) {
    const char *kept = text->length ? arena_strdup(&merge->verdict->arena, text->data) : NULL;
    buffer_free(text);
    return kept;
}

// Releases the list.
static const char *ranges_of(const struct merge *merge, number_list *ranks) {
    const char *text = ranges_text(&merge->verdict->arena, ranks);
    free(ranks->items);
    return text;
}

const char *label_ranks(const struct merge *merge, const task_set *tasks) {
    number_list ranks = {0};
    for (size_t i = 0; i < tasks->count; i++) {
        int rank = merge->tasks.items[tasks->items[i]].rank;
        if (rank >= 0) *LIST_PUSH(&ranks) = rank;
    }
    return ranges_of(merge, &ranks);
}

const char *label_missing_ranks(const struct merge *merge) {
    number_list ranks = {0};
    int world_size = 0, next = 0;
    for (size_t i = 0; i < merge->tasks.count; i++) {
        const struct task *task = &merge->tasks.items[i];
        if (task->rank >= 0) *LIST_PUSH(&ranks) = task->rank;
        if (task->world_size > world_size) world_size = task->world_size;
    }
    numbers_sort(&ranks);
    struct buffer text = {0};
    for (size_t i = 0; i < ranks.count; next = ranks.items[i++] + 1) range_add(&text, next, ranks.items[i] - 1);
    range_add(&text, next, world_size - 1);
    free(ranks.items);
    return keep(merge, &text);
}

const char *label_repeated_ranks(const struct merge *merge) {
    number_list repeated = {0};
    struct map part_of = {0};
    for (size_t i = 0; i < merge->tasks.count; i++) {
        const struct task *task = &merge->tasks.items[i];
        if (task->rank < 0) continue;
        uint64_t known = map_get(&part_of, (uint64_t)task->rank);
        if (known && known != task->part + 1) *LIST_PUSH(&repeated) = task->rank;
        map_set(&part_of, (uint64_t)task->rank, task->part + 1);
    }
    map_free(&part_of);
    return ranges_of(merge, &repeated);
}

static const char *names_of(const struct merge *merge, const task_set *tasks, bool of_files) {
    struct buffer text = {0};
    struct map seen = {0};
    for (size_t i = 0; i < tasks->count; i++) {
        const struct task *task = &merge->tasks.items[tasks->items[i]];
        const struct part *part = &merge->parts.items[task->part];
        const char *name = of_files ? part->file : part->host;
        if (!name || (of_files && task->rank >= 0) || map_get(&seen, hash_text(0, name))) continue;
        map_set(&seen, hash_text(0, name), 1);
        if (seen.count <= MOST_NAMES) buffer_printf(&text, "%s%s", text.length ? ", " : "", name);
    }
    if (seen.count > MOST_NAMES) buffer_printf(&text, " and %zu more", seen.count - MOST_NAMES);
    map_free(&seen);
    return keep(merge, &text);
}

const char *label_hosts(const struct merge *merge, const task_set *tasks) {
    return names_of(merge, tasks, false);
}

const char *label_tasks(const struct merge *merge, const task_set *tasks) {
    const char *ranks = label_ranks(merge, tasks), *files = names_of(merge, tasks, true);
    if (!ranks) return or_empty(files);
    return verdict_text(merge->verdict, "%s%s%s", rank_words(merge, ranks), files ? " and " : "", or_empty(files));
}

const char *rank_words(const struct merge *merge, const char *ranks) {
    return verdict_text(merge->verdict, "rank%s %s", strpbrk(ranks, ",-") ? "s" : "", ranks);
}

const char *label_task(const struct merge *merge, size_t task) {
    const char *name = label_tasks(merge, &(task_set){&task, 1, 1});
    const char *host = merge->parts.items[merge->tasks.items[task].part].host;
    return host ? verdict_text(merge->verdict, "%s on %s", name, host) : name;
}
