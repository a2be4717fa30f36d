#include "rules/stalled/collectives.h"

#include <stdlib.h>

#include "base/ranges.h"
#include "base/units.h"
#include "schema/names_waits.h"

enum { MOST_KINDS = 3 };

// The ends of one communicator, by rank.
struct communicator {
    const struct communicator_end *ends;
    size_t count;
};

#define EACH_END(name, communicator)                                                                                   \
    for (const struct communicator_end *name = (communicator).ends; name < (communicator).ends + (communicator).count; \
         name++)

static int by_id_and_rank(const void *one, const void *other) {
    const struct communicator_end *a = one, *b = other;
    return strcmp(a->id, b->id) ? strcmp(a->id, b->id) : (a->rank > b->rank) - (a->rank < b->rank);
}

static const struct collective_call *call_numbered(const struct communicator_end *end, int64_t number) {
    uint64_t back = end->call_count ? (uint64_t)end->calls[end->call_count - 1].number - (uint64_t)number : 0;
    const struct collective_call *call = back < end->call_count ? &end->calls[end->call_count - 1 - back] : NULL;
    return call && call->number == number ? call : NULL;
}

static bool calls_agree(const struct collective_call *a, const struct collective_call *b) {
    return a->items == b->items && a->rank == b->rank && text_is(a->what, b->what);
}

// "all-reduce of 262,656 float32 at train.py:31"
static const char *call_text(struct verdict *verdict, const struct collective_call *call, bool has_root) {
    int verb = (int)strcspn(call->what, " ");
    const char *root = has_root && call->rank >= 0 ? verdict_text(verdict, " with root %d", (int)call->rank) : "";
    return verdict_text(verdict, "%.*s of %s%s%s at %s", verb, call->what, count_text((double)call->items).text,
                        call->what + verb, root, line_text(verdict, call->location->where));
}

static void blame(struct finding *finding, struct location location) {
    if (!location.where || frames_share_line(location.where, finding->location.where)) return;
    finding->location.label = "a rank then waits here";
    *LIST_PUSH(&finding->related) = finding->location;
    finding->location = location;
}

static void relate(struct finding *finding, struct location location, const char *label) {
    location.label = label;
    *LIST_INSERT(&finding->related, 0) = location;
}

// 0 if they agree as far back as they remember.
static int64_t first_difference(struct communicator communicator) {
    int64_t first = 0;
    EACH_END(end, communicator) {
        for (size_t i = 0; i < end->call_count && (!first || end->calls[i].number < first); i++) {
            const struct collective_call *other = call_numbered(communicator.ends, end->calls[i].number);
            if (!other && end != communicator.ends) other = call_numbered(end - 1, end->calls[i].number);
            if (other && !calls_agree(other, &end->calls[i])) first = end->calls[i].number;
        }
    }
    return first;
}

// Ranks that make the same call. The odd one is made by the fewest, or else is the rarest in its rank's history.
struct faction {
    const struct collective_call *call;
    number_list ranks;
    size_t times;
};

static int oddest_first(const void *one, const void *other) {
    const struct faction *a = one, *b = other;
    if (a->ranks.count != b->ranks.count) return a->ranks.count < b->ranks.count ? -1 : 1;
    return a->times != b->times ? (a->times < b->times ? -1 : 1) : a->ranks.items[0] - b->ranks.items[0];
}

static void explain_difference(struct verdict *verdict, struct finding *finding, struct communicator communicator,
                               int64_t number) {
    LIST(struct faction) factions = {0};
    EACH_END(end, communicator) {
        const struct collective_call *call = call_numbered(end, number);
        size_t at = 0;
        while (call && at < factions.count && !calls_agree(factions.items[at].call, call)) at++;
        if (call && at == factions.count) {
            LIST_PUSH(&factions)->call = call;
            for (size_t i = 0; i < end->call_count; i++) factions.items[at].times += calls_agree(&end->calls[i], call);
        }
        if (call) *LIST_PUSH(&factions.items[at].ranks) = end->job_rank;
    }
    if (!factions.count) return;
    qsort(factions.items, factions.count, sizeof *factions.items, oddest_first);
    const char *text = "";
    finding->related.count = 0;
    for (size_t i = 0; i < factions.count; i++) {
        struct faction *faction = &factions.items[i];
        const char *who = ranks_text(&verdict->arena, &faction->ranks);
        if (!i) evidence_text(verdict, finding, "differing_ranks", ranges_text(&verdict->arena, &faction->ranks));
        if (!i) blame(finding, *faction->call->location);
        if (i + 1 < MOST_KINDS || i + 1 == factions.count) {
            text = verdict_text(verdict, "%s%s%s call%s %s", text, i ? "; " : "", who,
                                faction->ranks.count > 1 ? "" : "s", call_text(verdict, faction->call, true));
            if (i) relate(finding, *faction->call->location, verdict_text(verdict, "the call of %s", who));
        }
        free(faction->ranks.items);
    }
    finding->summary =
        verdict_text(verdict, "the ranks differ in collective %s: %s", count_text((double)number).text, text);
    finding->fix =
        "make every rank call this collective, with the same size and type, or none: look for a condition on "
        "the rank or on the data around this line";
    evidence_number(finding, "collective", (double)number);
    free(factions.items);
}

// A call that some have made, and that others have not come to.
struct absence {
    const struct communicator_end *absent, *waiting;
    const struct collective_call *call; // the waiting rank's; may be NULL
    struct communicator communicator;
    bool is_transfer;
};

// A rank that waits in another call is held up itself, and one that does not is the cause. A receive that nobody
// answers is what keeps its rank from the next collective.
static int weight_of(struct absence absence) {
    return absence.absent ? 1 + 2 * !absence.absent->waits + absence.is_transfer : 0;
}

static void consider(struct absence *best, struct absence absence) {
    if (weight_of(absence) > weight_of(*best)) *best = absence;
}

static void find_laggard(struct communicator communicator, struct absence *best) {
    const struct communicator_end *least = communicator.ends, *most = communicator.ends;
    EACH_END(end, communicator) {
        if (end->count < least->count || (end->count == least->count && least->waits)) least = end;
        if (end->count > most->count) most = end;
    }
    bool may_wait_for_others = least->waits && communicator.count < (size_t)least->size;
    if (least->count < most->count && !may_wait_for_others)
        consider(best, (struct absence){least, most, call_numbered(most, least->count + 1), communicator, false});
}

static bool is_send(const struct collective_call *call) {
    return call && text_starts(call->what, OPERATION_SEND);
}

static void find_lone_transfer(struct communicator communicator, struct absence *best) {
    EACH_END(end, communicator) {
        for (const struct collective_call *call = end->transfers;
             end->waits && call < end->transfers + end->transfer_count; call++) {
            const struct communicator_end key = {end->id, .rank = (int)call->rank};
            const struct communicator_end *peer =
                bsearch(&key, communicator.ends, communicator.count, sizeof key, by_id_and_rank);
            int64_t answered = 0;
            for (size_t i = 0; peer && i < peer->transfer_count; i++)
                if (peer->transfers[i].rank == end->rank && is_send(&peer->transfers[i]) != is_send(call))
                    answered = peer->transfers[i].number;
            bool knows_all = peer && (answered || peer->transfer_count < TRANSFER_PEERS);
            if (knows_all && answered < call->number)
                consider(best, (struct absence){peer, end, call, communicator, true});
        }
    }
}

static void explain_absence(struct verdict *verdict, struct finding *finding, struct absence absence) {
    number_list absent = {0}, waiting = {0};
    EACH_END(end, absence.communicator) {
        bool is_absent = absence.is_transfer ? end == absence.absent : end->count == absence.absent->count;
        if (is_absent || !absence.is_transfer || end == absence.waiting)
            *LIST_PUSH(is_absent ? &absent : &waiting) = end->job_rank;
    }
    const char *who = ranks_text(&verdict->arena, &absent), *others = ranks_text(&verdict->arena, &waiting);
    const char *call =
        absence.call ? call_text(verdict, absence.call, !absence.is_transfer) : "a call that is no longer remembered";
    const char *text = absence.is_transfer
                           ? verdict_text(verdict, "%s has no %s to match the %s, of %s", who,
                                          is_send(absence.call) ? OPERATION_RECEIVE : OPERATION_SEND, call, others)
                           : verdict_text(verdict, "%s never came to collective %s, which %s called: %s", who,
                                          count_text((double)absence.absent->count + 1).text, others, call);
    evidence_text(verdict, finding, "waits_for_ranks", ranges_text(&verdict->arena, &absent));
    if (!absence.is_transfer) evidence_number(finding, "collective", (double)absence.absent->count + 1);
    free(absent.items);
    free(waiting.items);
    if (!finding_is(finding, TRAIT_COLLECTIVE)) {
        verdict_say(verdict, &finding->details, "%s", text);
        return;
    }
    struct location place = absence.absent->place;
    finding->summary = text;
    finding->related.count = 0;
    if (absence.call) blame(finding, *absence.call->location);
    relate(finding, place, "the holdup");
    evidence_number(finding, "holdup_pid", place.pid);
    verdict_say(verdict, &finding->details, "rank %d %s at %s", absence.absent->job_rank, place.label,
                place_text(verdict, place.where));
    for (size_t i = 0; absence.absent->waits && i < absence.absent->transfer_count && i < MOST_KINDS; i++) {
        const struct collective_call *last = &absence.absent->transfers[i];
        verdict_say(
            verdict, &finding->details,
            "it may be held by its last %s, with peer %d: sends, receives and collectives must come in one order",
            call_text(verdict, last, false), (int)last->rank);
    }
    if (absence.is_transfer) finding->fix = "pair every send with a receive on its peer, in the same order on both";
}

static bool all_ranks_wait(struct communicator communicator) {
    EACH_END(end, communicator) {
        if (!end->waits) return false;
    }
    return communicator.count == (size_t)communicator.ends->size;
}

static void explain_agreement(struct verdict *verdict, struct finding *finding, const struct communicator_end *busiest,
                              bool all_wait) {
    const struct collective_call *last = call_numbered(busiest, busiest->count);
    if (last)
        verdict_say(verdict, &finding->details, "the last collective of rank %d is number %s: %s", busiest->job_rank,
                    count_text((double)busiest->count).text, call_text(verdict, last, true));
    if (!all_wait || !finding_is(finding, TRAIT_COLLECTIVE)) return;
    finding->summary = "every rank has made the same calls, and they do not finish: the fault is below the program";
    finding->fix = "look at the network, at NCCL (`NCCL_DEBUG=INFO`) and at each GPU (`gpuwhy env`); a kernel launched "
                   "before the collective may also be one that never ends";
    evidence_number(finding, "calls_agree", 1);
}

bool explain_collectives(struct verdict *verdict, struct finding *finding) {
    struct communicator_end *ends = verdict->communicators.items;
    size_t count = verdict->communicators.count;
    if (!count) return false;
    qsort(ends, count, sizeof *ends, by_id_and_rank);
    struct absence absence = {0};
    const struct communicator_end *busiest = ends;
    bool all_wait = true;
    for (size_t first = 0, next; first < count; first = next) {
        for (next = first + 1; next < count && text_is(ends[next].id, ends[first].id);) next++;
        struct communicator communicator = {&ends[first], next - first};
        int64_t number = finding_is(finding, TRAIT_COLLECTIVE) ? first_difference(communicator) : 0;
        if (number) explain_difference(verdict, finding, communicator, number);
        if (number) return true;
        find_lone_transfer(communicator, &absence);
        find_laggard(communicator, &absence);
        all_wait &= all_ranks_wait(communicator);
        if (ends[first].count > busiest->count) busiest = &ends[first];
    }
    if (absence.absent)
        explain_absence(verdict, finding, absence);
    else
        explain_agreement(verdict, finding, busiest, all_wait);
    return false;
}
