// The Python classes that gpuwhy knows: how to read their objects, and what to advise when one keeps memory.
#pragma once
#include <stdbool.h>
#include <stddef.h>

// Each has a list of classes and one of advice in frameworks/. Advice is tried in this order.
#define EACH_WITH_CLASSES(X) X(MODELS) X(INTERACTIVE) X(PYTORCH) X(JAX) X(CUPY) X(ARRAYS) X(PYTHON)

enum class_kind {
    CLASS_PLAIN, // read by its attributes and slots, and by any other word that points to an object
    CLASS_LEAF,  // it keeps nothing alive that is worth following
    CLASS_INTEGER,
    CLASS_TEXT,
    CLASS_BYTES,
    CLASS_BYTE_ARRAY,
    CLASS_LIST,
    CLASS_TUPLE,
    CLASS_DICT,
    CLASS_SET,
    CLASS_DEQUE,
    CLASS_LRU_CACHE,
    CLASS_FUNCTION,
    CLASS_TYPE,
    CLASS_MODULE,
    CLASS_FRAME,
    CLASS_GENERATOR,
    CLASS_EXCEPTION,
    CLASS_TRACEBACK,
    CLASS_CELL,
    CLASS_AUTOGRAD_CONTEXT,
    // These stand for something outside Python's heap.
    CLASS_DESCRIPTOR, // its first field is a file descriptor
    CLASS_TENSOR,
    CLASS_TENSOR_STORAGE,
    CLASS_NUMPY_ARRAY,
    CLASS_JAX_ARRAY,
    CLASS_CUPY_ARRAY,
    CLASS_CUPY_BLOCK,
    CLASS_UNSIZED, // it holds memory of a size that cannot be read
};

// What an object is to a training job.
enum class_role { CLASS_NO_ROLE, CLASS_MODEL, CLASS_OPTIMIZER };

// A subclass inherits each field that its own entry leaves out. A list ends with an entry that has no name.
struct known_class {
    const char *name; // with its module; a shell pattern
    enum class_kind kind;
    enum class_role role;
    const char *plural;         // for people, where its objects are what piles up
    const char *namespaces[3];  // attributes that are dicts, whose entries users write as attributes
    const char *borrowed;       // an attribute that refers to what others own
    const char *limit, *stored; // the attribute that bounds it, and the container that it bounds
    const char *level;          // the attribute that is held against the limit, where that is no count of items
    const char *limit_name;     // as its user sets it
};

// What a holder keeps. The first four are in bytes, and the others are counts.
enum resource {
    RESOURCE_HOST,
    RESOURCE_GPU,
    RESOURCE_SHARED,
    RESOURCE_PINNED,
    RESOURCE_DESCRIPTORS,
    RESOURCE_HANDLES, // the GPU driver's objects
    RESOURCE_UNSIZED, // objects of CLASS_UNSIZED
    RESOURCE_COUNT
};

static inline bool resource_is_bytes(enum resource resource) {
    return resource < RESOURCE_DESCRIPTORS;
}

// What is kept, beyond the objects that a path leads to.
enum holder_form {
    FORM_PLAIN,
    FORM_GRAPHS,     // the autograd graphs behind tensors
    FORM_VIEWS,      // large bases behind small views
    FORM_EXCEPTIONS, // the variables of failed calls
    FORM_GARBAGE,    // nothing refers to it but a cycle
    FORM_COUNT
};

const char *holder_form_name(enum holder_form form); // as in the recording
enum holder_form holder_form_named(const char *name);

// It applies if each field that is set matches. In the fix, {} is the holder's path and {owner} that of the object
// whose class matched. A list ends with an entry that has no fix.
struct holder_advice {
    const char *owner; // the class of the holder or of an object on its path
    const char *path;  // a shell pattern
    const char *item;  // the class of something that it keeps
    const char *contents;
    enum holder_form form;
    enum advice_case {
        IN_ANY_CASE,
        IF_ON_GPU,
        IF_SHARED,      // shared memory or its descriptors
        IF_NO_BACKWARD, // no backward pass follows
        IF_SINGLE,      // it is one object, and no container
    } when;
    const char *fix;
};

#define X(name)                                       \
    extern const struct known_class name##_CLASSES[]; \
    extern const struct holder_advice name##_ADVICE[];
EACH_WITH_CLASSES(X)
#undef X

// Each is a module, its attributes and NULL, and leads to a dict by file name.
extern const char *const CACHED_LINES[], *const CELL_NUMBERS[];
extern const char *const CELL_HISTORY[]; // leads to a list by number

const char *class_short_name(const char *name); // without its module
// These take the names of an object's class and its bases, parted by spaces.
bool classes_include(const char *classes, const char *pattern);
struct known_class known_of_classes(const char *classes); // all zeros for none
const struct holder_advice *advice_at(size_t index);      // NULL past the last
