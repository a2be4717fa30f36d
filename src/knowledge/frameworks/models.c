// Transformers, and other libraries that load models and data sets.
#include "knowledge/frameworks.h"

const struct frame_pattern MODELS_FRAMES[] = {
    {NULL, "from_pretrained", TAG(LOADS_MODEL) | TAG(READS_DATA)},
    {"/transformers/", "_materialize_copy", TAG(LOADS_MODEL)},
    {"/safetensors/", "load_file", TAG(LOADS_MODEL)},
    {"/safetensors/", NULL, TAG(SETS_UP)},
    {"/datasets/iterable_dataset.py", NULL, TAG(DATA_LOADER)},
    {"/datasets/arrow_dataset.py", "__getitem*", TAG(DATA_LOADER)},
    {"/webdataset/", NULL, TAG(DATA_LOADER)},
    {0},
};
