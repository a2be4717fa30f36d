// The wording that all formats share. Results are not escaped, and live until phrases_free.
#pragma once
#include "finding/finding.h"
#include "model/model.h"

struct phrases {
    const char *directory; // paths inside it are shown relative to it; may be NULL
    struct arena arena;
};

struct phrases phrases_for(const struct model *model); // the model may be NULL
void phrases_free(struct phrases *phrases);

const char *phrase(struct phrases *phrases, const char *format, ...) PRINTF_LIKE(2);
const char *phrase_list(struct phrases *phrases, const text_list *list); // "a, b, c"
// Appends a part, with the separator only between two that are not empty.
const char *phrase_join(struct phrases *phrases, const char *start, const char *separator, const char *part);

// "train.py:41", "libfoo.so+0x1a0": without the folder, for where room is short.
const char *phrase_place(struct phrases *phrases, const struct frame *frame);
// "models/net.py:41 in step"
const char *phrase_frame(struct phrases *phrases, const struct frame *frame);
// The frame's line of code, unindented. NULL if there is no frame or no line.
const char *phrase_source(struct phrases *phrases, const struct frame *frame);
// "rank 3, pid 4121, GPU 0"
const char *phrase_owner(struct phrases *phrases, const struct location *location);
// "ranks 0-63 on node1", or ""
const char *phrase_ranks(struct phrases *phrases, const struct finding *finding);
// "GPU 0 at 12 s, 80 GiB in all"
const char *phrase_ledger(struct phrases *phrases, const struct ledger *ledger);
const char *phrase_ledger_row(struct phrases *phrases, const struct ledger_row *row);
// Each of these lists is released with free(list.items).
text_list phrase_kept_by(struct phrases *phrases,
                         const struct finding *finding);                   // "`seen`, a list of 40 tensors: 2 GiB"
text_list phrase_parts(struct phrases *phrases, const ledger_rows *parts); // "2 GiB gradients"
// The library's frame that matters under the user's line, as under a bare `trainer.train()`. NULL and "" for none.
const struct frame *library_frame_of(const struct finding *finding);
const char *phrase_library_frame(struct phrases *phrases, const struct finding *finding);
// "GPU 0: 3 GiB of 80 GiB (tensors 2 GiB, ...)" and "host: 1 GiB". The model may be NULL. Release with
// free(peaks.items).
text_list phrase_peaks(struct phrases *phrases, const struct model *model, const struct verdict *verdict);
// "what: why", with the things that share a reason on one line. Release with free(gaps.items).
// Each list is released with free(list.items).
text_list phrase_steps(struct phrases *phrases, const struct verdict *verdict);
text_list phrase_alerts(struct phrases *phrases, const struct verdict *verdict, bool only_withdrawn);
text_list phrase_excused(struct phrases *phrases, const struct verdict *verdict); // empty unless the reader asked
text_list phrase_gaps(struct phrases *phrases, const struct verdict *verdict);
// "GPU busy 34%; next batch 52% (train.py:58), ...", or ""
const char *phrase_last_seen(struct phrases *phrases, const struct verdict *verdict);
const char *phrase_time(struct phrases *phrases, const struct verdict *verdict);
const char *phrase_time_share(struct phrases *phrases, const struct time_share *share, const char *amount);
// "1 error and 2 warnings". The model may be NULL.
const char *phrase_tally(struct phrases *phrases, const struct model *model, const struct verdict *verdict);
bool job_failed(const struct model *model); // by its exit status; the model may be NULL
const char *phrase_ending(struct phrases *phrases, const struct row_process *process); // "exited with status 1"
const char *phrase_outcome(struct phrases *phrases, const struct model *model); // "the job exited ... after 12 s"
