// Files that cmake/assets.cmake builds into the program: docs/findings/*.md, and the HTML report's style and script.
#pragma once
#include "base/strings.h"

struct asset {
    const char *name, *text; // the name has no folder
};

extern const struct asset ASSETS[]; // ends with a NULL name

static inline const char *asset_text(const char *name) {
    const struct asset *asset = ASSETS;
    while (asset->name && !text_is(asset->name, name)) asset++;
    return asset->text;
}
