#include "base/strings.h"
#include "base/units.h"
#include "detect/gpu_memory/books.h"
#include "store/names.h"

// Shares of the device that would alarm someone who reads nvidia-smi.
static const double STRIKING_IDLE_SHARE = 0.25, STRIKING_NEIGHBOUR_SHARE = 0.1;

static double allocated_in(const struct model *model, const struct row_event *event) {
    double bytes = 0;
    for (size_t i = 0; i < event->holding_count; i++) {
        const struct site *site = model_site(model, event->holdings[i].site);
        if (site && site->row.device == event->device && gpu_kind_of(site)->role == ROLE_MEMORY)
            bytes += event->holdings[i].bytes;
    }
    return bytes;
}

static const struct row_event *highest_peak(const struct model *model, int device) {
    const struct row_event *highest = NULL;
    double most = 0;
    for (size_t i = 0; i < model->events.count; i++) {
        const struct row_event *event = model->events.items[i];
        if (event->device != device || !text_is(event->kind, EVENT_GPU_PEAK)) continue;
        double bytes = allocated_in(model, event);
        if (bytes <= most) continue;
        most = bytes;
        highest = event;
    }
    return highest;
}

static void clear_suspects(struct verdict *verdict, const struct books *books) {
    int device = books->ledger->device;
    for (size_t i = 0; i < POOL_COUNT; i++)
        if (pool_idle(&books->pools[i]) >= STRIKING_IDLE_SHARE * books->total)
            verdict_say(verdict, &verdict->cleared, "%s reserved %s of GPU %d, but its live buffers peaked at %s",
                        POOLS[i].title, bytes_text(books->pools[i].reserved).text, device,
                        bytes_text(books->pools[i].in_use).text);
    if (books->neighbours >= STRIKING_NEIGHBOUR_SHARE * books->total)
        verdict_say(verdict, &verdict->cleared, "%s of GPU %d belongs to processes outside the job",
                    bytes_text(books->neighbours).text, device);
}

void add_peak_ledgers(const struct inquiry *inquiry) {
    for (size_t i = 0; i < inquiry->model->devices.count; i++) {
        const struct row_event *peak = highest_peak(inquiry->model, inquiry->model->devices.items[i].index);
        if (!peak) continue;
        struct books books = books_at(inquiry, peak);
        if (!books.ledger) continue;
        *LIST_PUSH(&inquiry->verdict->peaks) = books.ledger;
        if (!verdict_alarm(inquiry->verdict, "gpu-oom")) clear_suspects(inquiry->verdict, &books);
    }
}
