// The words and figures for a leak, whether it is a finding of its own or the reason that memory ran out.
#pragma once
#include "analysis/leaks/leak.h"
#include "rules/rule.h"

// What a leak heads for, and how soon it gets there; NAN if that is unknown.
struct forecast {
    double seconds;
    const char *outcome; // "memory on GPU 0 runs out"; NULL if the growth will end before that
};

// How one kind of memory is told of.
struct leak_words {
    const char *id, *subject; // the subject is as in "not checked"
    const char *(*cause)(const struct leak_part *part);
    const char *(*summary)(const struct rule_context *context, const struct leak *leak);
    struct forecast (*forecast)(const struct rule_context *context, const struct leak *leak);
    void (*describe)(const struct rule_context *context, const struct leak *leak, struct finding *finding);
};
extern const struct leak_words GPU_LEAK_WORDS, HOST_LEAK_WORDS;

// Makes an alarm, a note or an entry for --why-not of it. Gives the finding, if there is one.
struct finding *report_leak(const struct rule_context *context, const struct leak_words *words,
                            const struct leak *leak);
// It names the variable, where one was found.
const char *leak_summary(const struct rule_context *context, const struct leak_words *words, const struct leak *leak);
// Fills in a finding's place, fitted line, evidence and fix.
void describe_leak(const struct rule_context *context, const struct leak_words *words, const struct leak *leak,
                   struct finding *finding);
