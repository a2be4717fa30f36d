// NumPy, Arrow and Polars.
#include "knowledge/frameworks.h"

const struct known_class ARRAYS_CLASSES[] = {
    {"numpy.ndarray", CLASS_NUMPY_ARRAY, .plural = "arrays"},
    {"numpy.generic", .kind = CLASS_LEAF},
    {"numpy.dtype", .kind = CLASS_LEAF},
    {"numpy.ufunc", .kind = CLASS_LEAF},
    {"pyarrow.lib._Tabular", CLASS_UNSIZED, .plural = "tables"},
    {"pyarrow.lib.Table", CLASS_UNSIZED, .plural = "tables"},
    {"pyarrow.lib.*Array", CLASS_UNSIZED, .plural = "Arrow arrays"},
    {"pyarrow.lib.Buffer", CLASS_UNSIZED, .plural = "Arrow buffers"},
    {"polars.dataframe.frame.DataFrame", CLASS_UNSIZED, .plural = "tables"},
    {"polars.series.series.Series", CLASS_UNSIZED, .plural = "columns"},
    {0},
};

const struct holder_advice ARRAYS_ADVICE[] = {
    {.form = FORM_VIEWS, .fix = "store `x.copy()` in `{}`: a slice keeps the whole array that it was cut from"},
    {0},
};
