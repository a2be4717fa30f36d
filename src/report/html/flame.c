// The flame graph of an average step, drawn downwards.
#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "base/units.h"
#include "report/figures/flame.h"
#include "report/html/page.h"

// A library's frame in a chain that only passes the call on.
static bool is_link(const flame *tree, const struct flame_node *parent, const struct flame_node *node) {
    const struct flame_node *child = &tree->items[node->first_child];
    return !node->frame->is_user && node->first_child && !child->next && child->seconds >= 0.99 * node->seconds &&
           node->seconds >= 0.99 * parent->seconds && !(parent->frame && parent->frame->is_user);
}

static void put_children(struct page *page, const flame *tree, const struct flame_node *parent, double step_seconds) {
    for (size_t i = parent->first_child; i; i = tree->items[i].next) {
        const struct flame_node *node = &tree->items[i];
        double share = node->seconds / tree->items[0].seconds;
        const char *time =
            isnan(step_seconds) ? "" : phrase(&page->phrases, ", %s a step", duration_text(share * step_seconds).text);
        markup(page, "<div style=\"width:%.2f%%\">", 100 * node->seconds / parent->seconds);
        if (!is_link(tree, parent, node))
            markup(page, "<p class=\"%s\" title=\"%s: %.1f%%%s\n%s\">%s</p>", node->frame->is_user ? "own" : "library",
                   phrase_frame(&page->phrases, node->frame), 100 * share, time,
                   or_empty(phrase_source(&page->phrases, node->frame)),
                   phrase_join(&page->phrases, node->frame->function, " ", phrase_place(&page->phrases, node->frame)));
        put_children(page, tree, node, step_seconds);
        markup(page, "</div>");
    }
}

void put_flame_graph(struct page *page) {
    if (!page->verdict->paces.count) return;
    const struct pace *pace = page->verdict->paces.items;
    flame tree = flame_of(page->model, model_process(page->model, pace->location.process), pace->thread,
                          (struct span){pace->from, pace->to});
    if (tree.items[0].first_child) {
        markup(page, "<section id=\"time\"><h2>%s</h2><div class=\"card\"><p>%s</p><div class=\"flame\">",
               isnan(pace->step_seconds)
                   ? "Where the time goes"
                   : phrase(&page->phrases, "An average step of %s", duration_text(pace->step_seconds).text),
               phrase_time(&page->phrases, page->verdict));
        put_children(page, &tree, tree.items, pace->step_seconds);
        markup(page, "</div></div></section>\n");
    }
    free(tree.items);
}
