#include "rules/shared/holder_text.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>

#include "analysis/holders/figures.h"
#include "base/buffer.h"
#include "base/strings.h"
#include "base/units.h"

enum { MOST_PARTS = 8 };

static const char *class_of(struct verdict *verdict, const struct holder *holder) {
    const char *classes = holder->row.classes;
    return class_short_name(verdict_text(verdict, "%.*s", (int)strcspn(classes, " "), classes));
}

static const char *contents_of(const struct holder *holder) {
    return holder->row.contents ? holder->row.contents : "objects";
}

// Its items may be the contents themselves, or what leads to them.
static bool has_plain_items(const struct process *process, const struct holder *holder) {
    for (size_t i = 0; i < process->holders.count; i++) {
        const struct holder *child = process->holders.items[i];
        if (child->parent == holder && text_is(child->row.contents, holder->row.contents) &&
            !text_is(known_of_classes(child->row.classes).plural, holder->row.contents))
            return false;
    }
    return true;
}

static const char *describe_holder(const struct rule_context *context, const struct holder *holder, double items) {
    static const char *const FORMS[FORM_COUNT][2] = {
        [FORM_GRAPHS] = {", with its autograd graph", ", each with its autograd graph"},
        [FORM_VIEWS] = {", a view that keeps a larger base", ", each a view that keeps a larger base"},
        [FORM_EXCEPTIONS] = {", with the variables of a failed call", ", with the variables of failed calls"},
        [FORM_GARBAGE] = {", which only a cycle refers to", ", which only cycles refer to"}};
    struct verdict *verdict = context->verdict;
    const char *name = class_of(verdict, holder), *text;
    bool is_one = !(holder->row.objects > 1);
    if (is_one)
        text = verdict_text(verdict, "%s %s", *name && strchr("AEIOaeio", *name) ? "an" : "a", name);
    else
        text = verdict_text(verdict, "%s %s objects", count_text(holder->row.objects).text, name);
    bool is_plain = holder->row.contents && has_plain_items(model_process(context->model, holder->row.process), holder);
    if (items > 0)
        text = verdict_text(verdict, "%s %s %s %s", text, is_one ? "of" : "with", count_text(items).text,
                            items == 1 ? "item"
                            : is_plain ? contents_of(holder)
                                       : "items");
    enum holder_form form = holder_form_of(holder);
    if (!form && holder->row.contents &&
        (items > 0 ? !is_plain || items == 1 : !known_of_classes(holder->row.classes).plural))
        text = verdict_text(verdict, "%s, mostly %s", text, holder->row.contents);
    text = verdict_text(verdict, "%s%s", text, or_empty(FORMS[form][items > 1 || !is_one]));
    if (!isnan(holder->row.max_items))
        text = verdict_text(verdict, "%s, with a limit of %s", text, count_text(holder->row.max_items).text);
    return text;
}

void add_kept_by(const struct rule_context *context, struct finding *finding, const struct holder *holder, double time,
                 double bytes) {
    struct verdict *verdict = context->verdict;
    double items = series_at(holder->items, time);
    *LIST_PUSH(&finding->kept_by) = (struct kept_by){.path = verdict_text(verdict, "%s", holder->row.path),
                                                     .type = class_of(verdict, holder),
                                                     .description = describe_holder(context, holder, items),
                                                     .form = holder_form_name(holder_form_of(holder)),
                                                     .scope = locate(context, 0, holder->row.stack, NO_DEVICE).where,
                                                     .items = items,
                                                     .limit = holder->row.max_items,
                                                     .bytes = bytes,
                                                     .time = time};
}

const char *keeper_summary(const struct rule_context *context, const struct keeper *keeper,
                           const struct leak_part *part) {
    struct verdict *verdict = context->verdict;
    const struct holder *holder = keeper->holder;
    const char *path = holder->row.path, *when = "";
    const char *more = "more and more";
    if (part->growth.clock.kind == BY_STEPS) more = "more", when = " with every step";
    enum holder_form form = holder_form_of(holder);
    if (form == FORM_GARBAGE)
        return verdict_text(verdict, "%s pile up in reference cycles through `%s`, until the garbage collector comes",
                            contents_of(holder), path);
    if (keeper->is_bounded)
        return verdict_text(verdict, "`%s` has a limit, but there is no room for that many %s", path,
                            contents_of(holder));
    if (form == FORM_EXCEPTIONS)
        return verdict_text(verdict, "`%s` keeps more and more exceptions, each with the variables of its call", path);
    const char *what = form == FORM_GRAPHS ? "autograd graphs" : contents_of(holder);
    if (keeper->resource == RESOURCE_HANDLES && part->site)
        what = gpu_kind(is_graph_pool(part->site) ? SITE_GRAPH : part->site->row.kind)->plural;
    if (!(keeper->items_grown > 0) && !form && part->is_resized)
        return verdict_text(verdict, "`%s` keeps getting larger", path);
    return verdict_text(verdict, "`%s` keeps %s %s%s%s", path, more, what, when,
                        keeper->resource == RESOURCE_DESCRIPTORS && !text_starts(what, "open ")
                            ? ", and each holds a file descriptor"
                            : "");
}

static bool has_backward(const struct leak_part *part) {
    const struct clock *clock = &part->growth.clock;
    if (clock->kind == BY_STEPS && clock->stage.calls > 0) return clock->stage.loop->row.has_backward;
    for (size_t i = 0; i < part->process->loops.count; i++)
        if (part->process->loops.items[i]->row.has_backward) return true;
    return !part->process->loops.count;
}

static bool is_case(enum advice_case when, const struct keeper *keeper, const struct leak_part *part) {
    return when == IF_ON_GPU        ? part->cause == LEAK_ON_GPU
           : when == IF_SHARED      ? keeper->resource == RESOURCE_SHARED || keeper->resource == RESOURCE_DESCRIPTORS
           : when == IF_NO_BACKWARD ? !has_backward(part)
           : when == IF_SINGLE      ? !keeper->holder->items
                                    : true;
}

static const struct holder *owner_of(const struct holder *holder, const char *pattern) {
    while (holder && pattern && !classes_include(holder->row.classes, pattern)) holder = holder->parent;
    return holder;
}

static bool keeps_class(const struct process *process, const struct holder *holder, const char *pattern) {
    for (size_t i = 0; i < process->holders.count; i++)
        if (classes_include(process->holders.items[i]->row.classes, pattern) &&
            holder_descends_from(process->holders.items[i], holder))
            return true;
    return false;
}

// Advice for a class or a path says more than that for a form, and that more than any other.
static int rank_of(const struct holder_advice *advice) {
    return advice->owner || advice->item || advice->path ? 3 : advice->form ? 2 : 1;
}

static const char *fill_in(struct verdict *verdict, const char *advice, const char *path, const char *owner) {
    struct buffer text = {0};
    for (const char *open; (open = strchr(advice, '{')); advice = strchr(open, '}') + 1)
        buffer_printf(&text, "%.*s%s", (int)(open - advice), advice, open[1] == '}' ? path : owner);
    const char *fix = verdict_text(verdict, "%s%s", buffer_text(&text), advice);
    buffer_free(&text);
    return fix;
}

const char *keeper_fix(const struct rule_context *context, const struct keeper *keeper, const struct leak_part *part) {
    const struct holder *holder = keeper->holder;
    const char *path = holder->row.path;
    const struct holder_advice *best = NULL, *advice;
    for (size_t i = 0; (advice = advice_at(i)); i++)
        if ((!best || rank_of(advice) > rank_of(best)) && owner_of(holder, advice->owner) &&
            (!advice->item || keeps_class(part->process, holder, advice->item)) &&
            (!advice->path || fnmatch(advice->path, path, 0) == 0) &&
            (!advice->contents || fnmatch(advice->contents, contents_of(holder), 0) == 0) &&
            (!advice->form || advice->form == holder_form_of(holder)) && is_case(advice->when, keeper, part))
            best = advice;
    if (best) return fill_in(context->verdict, best->fix, path, owner_of(holder, best->owner)->row.path);
    if (!(keeper->items_grown > 0))
        return verdict_text(context->verdict, "keep in `%s` only the part that is still needed", path);
    return verdict_text(
        context->verdict,
        "remove items from `%s` once they have been used, keep only the latest, or store a summary of each", path);
}

const char *holder_limit_name(const struct holder *holder) {
    struct known_class owner = known_of_classes(holder->parent ? holder->parent->row.classes : "");
    return or_empty(owner.stored ? owner.limit_name : known_of_classes(holder->row.classes).limit_name);
}

struct ledger_row name_part(const struct rule_context *context, const struct memory_part *part) {
    static const struct {
        const char *group, *label, *before_path;
    } KINDS[] = {[PART_VARIABLE] = {"variable", NULL, ""},
                 [PART_MODEL] = {"parameters", NULL, "parameters of "},
                 [PART_OPTIMIZER] = {"optimizer", "the optimizer's buffers", "optimizer state in "},
                 [PART_GRADIENTS] = {"gradients", "gradients and backward buffers", NULL},
                 [PART_SAVED] = {"activations", "activations saved for backward", NULL},
                 [PART_ACTIVATIONS] = {"activations", "activations", NULL},
                 [PART_UNNAMED] = {"unnamed", "buffers made", NULL}};
    struct verdict *verdict = context->verdict;
    const char *path = part->holder ? verdict_text(verdict, "%s", part->holder->row.path) : NULL;
    const char *label =
        path ? verdict_text(verdict, "%s`%s`", KINDS[part->kind].before_path, path) : KINDS[part->kind].label;
    return (struct ledger_row){KINDS[part->kind].group, label, locate(context, 0, part->stack, NO_DEVICE).where,
                               .bytes = round(part->bytes), .path = path};
}

void name_parts(const struct rule_context *context, memory_parts parts, double least, ledger_rows *rows) {
    for (size_t i = 0; i < parts.count && i < MOST_PARTS && parts.items[i].bytes >= least; i++)
        *LIST_PUSH(rows) = name_part(context, &parts.items[i]);
    free(parts.items);
}
