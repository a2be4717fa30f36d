// A signal, or an error from a library, in words.
#pragma once

struct fault {
    int code;
    const char *name, *meaning, *fix;
};
