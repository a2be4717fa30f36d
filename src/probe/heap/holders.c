// Chooses the paths that are worth recording: the large, the growing, and those that were chosen before.
#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "base/units.h"
#include "probe/heap/walk.h"
#include "probe/source/redact.h"

enum { MOST_NEW = 96, MOST_NAMED = 384, LEAST_REMEMBERED_ITEMS = 16, LEAST_REMEMBERED_BYTES = 16 << 10 };
static const double LEAST_SHARE = 0.02, LEAST_BYTES = 128 * KIB, LEAST_COUNT = 4;
static const double LARGE_HOST_BYTES = 4 * MIB;  // libraries have tables of nearly this size
static const double LARGE_GPU_BYTES = 256 * MIB; // so much may be all that a failed request lacks, on any GPU

struct choice {
    uint32_t node;
    double score;
};

static struct holder_figures last_figures(const struct heap_history *history, const struct node *node) {
    uint64_t place = map_get(&history->places, node->key);
    if (place) return history->figures.items[place - 1];
    return (struct holder_figures){.items = isnan(node->figures.items) ? NAN : 0};
}

// Growth counts in full at any depth. Size counts for less further down, where it is only the parts of a model.
static double score_of(const struct walk *walk, const struct node *node, const double *grown) {
    const struct heap_history *history = walk->request->history;
    struct holder_figures last = last_figures(history, node);
    const double *totals = node_at(&walk->paths, 0)->figures.amounts;
    const struct scope *scope = &walk->paths.scopes.items[node->scope];
    // A library that was imported since the last read is new, and has not grown.
    bool can_grow =
        history->reads &&
        (scope->is_user || scope->function || scope->is_garbage ||
         map_get(&history->places, node_at(&walk->paths, node_at(&walk->paths, node->variable)->parent)->key));
    double score = 0;
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        double amount = node->figures.amounts[resource], growth = amount - last.amounts[resource];
        double least = resource_is_bytes(resource) ? LEAST_BYTES : LEAST_COUNT;
        bool is_large =
            resource != RESOURCE_UNSIZED &&
            amount >= fmax(resource == RESOURCE_HOST ? LARGE_HOST_BYTES : least, LEAST_SHARE * totals[resource]);
        if (is_large || (resource == RESOURCE_GPU && amount >= LARGE_GPU_BYTES))
            score = fmax(score, amount / totals[resource] / node->depth);
        if (can_grow && growth >= fmax(least, LEAST_SHARE * grown[resource]))
            score = fmax(score, 1 + growth / fmax(growth, grown[resource]));
    }
    return score;
}

static int best_first(const void *left, const void *right) {
    const struct choice *a = left, *b = right;
    return a->score != b->score ? (a->score < b->score) - (a->score > b->score)
                                : (a->node > b->node) - (a->node < b->node);
}

static void choose(struct walk *walk, bool *is_chosen) {
    const struct heap_history *history = walk->request->history;
    const struct paths *paths = &walk->paths;
    LIST(struct choice) choices = {0};
    double grown[RESOURCE_COUNT];
    for (size_t r = 0; r < RESOURCE_COUNT; r++) grown[r] = node_at(paths, 0)->figures.amounts[r] - history->totals[r];
    for (uint32_t i = 1; i < paths->nodes.count; i++) {
        const struct node *node = node_at(paths, i);
        is_chosen[i] = map_get(&history->named, node->key);
        double score = node->parent && !is_chosen[i] ? score_of(walk, node, grown) : 0;
        if (score > 0) *LIST_PUSH(&choices) = (struct choice){i, score};
    }
    if (choices.count) qsort(choices.items, choices.count, sizeof *choices.items, best_first);
    // Half of the room is kept for what turns out to grow.
    for (size_t i = 0, added = 0; i < choices.count && added < MOST_NEW; i++) {
        if (history->named.count + added >= (choices.items[i].score > 1 ? MOST_NAMED : MOST_NAMED / 2)) break;
        for (uint32_t n = choices.items[i].node; node_at(paths, n)->parent && !is_chosen[n];
             n = node_at(paths, n)->parent)
            is_chosen[n] = true, added++;
    }
    free(choices.items);
}

// The heap has changed since it was read. A name stands if the object that had it still does.
static bool is_still_there(struct walk *walk, const struct node *node) {
    struct objects *objects = &walk->objects;
    const struct type *source = type_of(objects, node->source);
    if (walk->paths.scopes.items[node->scope].is_garbage && node->depth == 1) return true;
    if (!node->label || node->source_kind == EDGE_CLOSURE) return source != NULL;
    return object_now(walk, node) != 0;
}

static enum holder_form form_of(const struct paths *paths, const struct node *node) {
    double half = figures_bytes(&node->figures) / 2;
    if (paths->scopes.items[node->scope].is_garbage) return FORM_GARBAGE;
    if (node->weights[WEIGHT_EXCEPTIONS] > half) return FORM_EXCEPTIONS;
    if (node->weights[WEIGHT_GRAPHS] > half) return FORM_GRAPHS;
    return node->weights[WEIGHT_STORED] - node->weights[WEIGHT_SEEN] > half ? FORM_VIEWS : FORM_PLAIN;
}

static const char *masked_path(const struct paths *paths, uint32_t node, struct arena *arena) {
    struct buffer text = {0}, masked = {0};
    path_text(paths, node, &text);
    redact_source(&masked, buffer_text(&text));
    const char *path = arena_strdup(arena, buffer_text(&masked));
    buffer_free(&text);
    buffer_free(&masked);
    return path;
}

static struct heap_holder holder_of(struct walk *walk, uint32_t number, struct arena *arena) {
    const struct paths *paths = &walk->paths;
    const struct node *node = node_at(paths, number);
    const struct scope *scope = &paths->scopes.items[node->scope];
    return (struct heap_holder){.key = node->key,
                                .parent_key = node->depth > 1 ? node_at(paths, node->parent)->key : 0,
                                .path = masked_path(paths, number, arena),
                                .classes = arena_strdup(arena, node->type->classes),
                                .contents = arena_strdup(arena, node->contents),
                                .file = arena_strdup(arena, scope->file),
                                .function = arena_strdup(arena, scope->function),
                                .line = scope->line,
                                .form = form_of(paths, node),
                                .objects = node->objects,
                                .aliased_bytes = node->weights[WEIGHT_ALIASED],
                                .now = node->figures,
                                .last_time = last_figures(walk->request->history, node)};
}

static int largest_first(const void *left, const void *right) {
    const struct site_share *a = left, *b = right;
    return (a->amount < b->amount) - (a->amount > b->amount);
}

static void add_sites(const struct paths *paths, const uint32_t *places, struct heap_reading *reading) {
    typedef LIST(struct site_share) share_list;
    share_list *lists = xcalloc(reading->holders.count, sizeof *lists);
    struct map found = {0};
    for (size_t i = 0; i < paths->shares.count; i++) {
        struct site_share share = paths->shares.items[i].share;
        for (uint32_t node = paths->shares.items[i].node; node; node = node_at(paths, node)->parent) {
            if (!places[node]) continue;
            share_list *list = &lists[places[node] - 1];
            uint64_t key = (uint64_t)node << 32 | share.site;
            if (!map_get(&found, key)) {
                *LIST_PUSH(list) = (struct site_share){share.site, share.resource, 0};
                map_set(&found, key, list->count);
            }
            list->items[map_get(&found, key) - 1].amount += share.amount;
        }
    }
    for (size_t i = 0; i < reading->holders.count; i++) {
        if (lists[i].count) qsort(lists[i].items, lists[i].count, sizeof *lists[i].items, largest_first);
        for (size_t s = 0; s < lists[i].count && s < HOLDER_SITES; s++)
            reading->holders.items[i].sites[s] = lists[i].items[s];
        free(lists[i].items);
    }
    free(lists);
    map_free(&found);
}

static void remember(const struct paths *paths, struct heap_history *history) {
    map_free(&history->places);
    history->figures.count = 0;
    for (size_t i = 1; i < paths->nodes.count; i++) {
        const struct holder_figures *figures = &paths->nodes.items[i].figures;
        double counts = 0;
        for (size_t r = RESOURCE_DESCRIPTORS; r < RESOURCE_COUNT; r++) counts += figures->amounts[r];
        if (paths->nodes.items[i].parent && figures_bytes(figures) < LEAST_REMEMBERED_BYTES && !counts &&
            !(figures->items >= LEAST_REMEMBERED_ITEMS))
            continue;
        *LIST_PUSH(&history->figures) = *figures;
        map_set(&history->places, paths->nodes.items[i].key, history->figures.count);
    }
    memcpy(history->totals, node_at(paths, 0)->figures.amounts, sizeof history->totals);
    history->reads++;
}

void choose_holders(struct walk *walk, struct heap_reading *reading) {
    const struct paths *paths = &walk->paths;
    bool *is_chosen = xcalloc(paths->nodes.count, sizeof *is_chosen);
    uint32_t *places = xcalloc(paths->nodes.count, sizeof *places); // among the holders, counting from 1
    choose(walk, is_chosen);
    pages_forget_all(walk->objects.pages);
    // What was read of a process that has begun to end may lack anything.
    const struct python_layout *layout = walk->objects.layout;
    reading->is_whole = !reading->is_too_large && first_interpreter(&walk->objects) &&
                        !word_at(&walk->objects, layout->runtime + layout->at.runtime_finalizing);
    for (uint32_t i = 1; i < paths->nodes.count; i++) {
        const struct node *node = node_at(paths, i);
        if (!is_chosen[i] || (node->depth > 1 && !places[node->parent]) || !is_still_there(walk, node)) continue;
        *LIST_PUSH(&reading->holders) = holder_of(walk, i, &reading->arena);
        places[i] = (uint32_t)reading->holders.count;
        map_set(&walk->request->history->named, node->key, 1);
    }
    add_sites(paths, places, reading);
    if (reading->is_whole) remember(paths, walk->request->history);
    free(is_chosen);
    free(places);
}
