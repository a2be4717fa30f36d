// Transformers, and other libraries that load models and data sets.
#include "knowledge/frameworks.h"

const struct frame_pattern MODELS_FRAMES[] = {
    {NULL, "from_pretrained", TAG(LOADS_MODEL) | TAG(READS_DATA)},
    {"/transformers/", "_materialize_copy", TAG(LOADS_MODEL)},
    {"/safetensors/", "load_file", TAG(LOADS_MODEL)},
    {NULL, "save_pretrained", TAG(SAVES)},
    {NULL, "*save_checkpoint", TAG(SAVES)},
    {"/safetensors/", "save*", TAG(SAVES)},
    {"/tensorboardX/", NULL, TAG(LOGS)},
    {"/wandb/", NULL, TAG(LOGS)},
    {"/mlflow/", "log_*", TAG(LOGS)},
    {"/transformers/trainer.py", "log", TAG(LOGS)},
    {"lightning/", "log", TAG(LOGS)},
    {"lightning/", "log_metrics", TAG(LOGS)},
    {"/safetensors/", NULL, TAG(SETS_UP)},
    {"/datasets/iterable_dataset.py", NULL, TAG(DATA_LOADER)},
    {"/datasets/arrow_dataset.py", "__getitem*", TAG(DATA_LOADER)},
    {"/webdataset/", NULL, TAG(DATA_LOADER)},
    {"/hydra/_internal/utils.py", "run_and_report", TAG(LAST_HANDLER)},
    {0},
};

const struct known_class MODELS_CLASSES[] = {{0}};

const struct holder_advice MODELS_ADVICE[] = {
    {"torchmetrics.metric.Metric",
     .fix = "call `{owner}.reset()` after each `compute()`, such as at the end of an epoch: `{}` keeps every update"},
    {"transformers.trainer_pt_utils.EvalLoopContainer", .when = IF_ON_GPU,
     .fix = "set `eval_accumulation_steps` to move `{owner}` off the GPU as it goes, and pass "
            "`preprocess_logits_for_metrics` to keep only what the metric needs, such as the argmax"},
    {"transformers.trainer_pt_utils.EvalLoopContainer",
     .fix = "pass `preprocess_logits_for_metrics` to keep in `{owner}` only what the metric needs, such as the argmax"},
    {"*lightning*.loops.prediction_loop._PredictionLoop",
     .fix = "pass `return_predictions=False` to `predict()` and write results with a "
            "`BasePredictionWriter(\"batch\")`: `{}` "
            "keeps every batch's"},
    {.path = "*_step_outputs", .fix = "call `{}.clear()` in the matching `on_*_epoch_end` hook"},
    {.item = "transformers.generation.utils.Generate*Output",
     .fix = "store only `.sequences` in `{}`: what `generate()` returns also has the key-value cache and any scores"},
    {"transformers.cache_utils.Cache",
     .fix = "start a new cache in place of `{owner}` for each conversation: it grows with every token"},
    {0},
};
