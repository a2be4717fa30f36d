// What a run ran on and with, as names and values.
#pragma once
#include "report/phrases.h"

struct setting {
    const char *name, *value;
    bool is_incidental; // differs from run to run without meaning anything, as a job id does
    bool names_hosts;   // this one or others, so it is not for publishing
};

typedef LIST(struct setting) setting_list;

// The text lives as long as the phrases and the model. Release the list with free(settings.items).
setting_list environment_of(struct phrases *phrases, const struct model *model);
const char *setting_value(const setting_list *settings, const char *name); // NULL when absent
