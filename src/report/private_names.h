// Home folders, user names and host names, to be left out of what is pasted in public. All zeros is an empty set.
#pragma once
#include "base/arena.h"
#include "base/buffer.h"
#include "model/model.h"

struct private_name {
    const char *name, *stand_in;
};

struct private_names {
    LIST(struct private_name) names;
    struct arena arena;
};

void private_names_add(struct private_names *names, const char *home, const char *user,
                       const char *host); // any may be NULL
void private_names_add_run(struct private_names *names, const struct model *model);
void private_names_free(struct private_names *names);

// Appends the text with "~", "<user>" and "<host>" for the names, where they stand as whole words.
void private_names_hide(const struct private_names *names, struct buffer *out, const char *text);
