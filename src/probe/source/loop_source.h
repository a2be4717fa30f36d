// From outside, a loop that does a little work between sleeps looks like one that polls, and both may print. Their
// source usually tells them apart. It is read by indentation, so one reading serves Python, C and C++.
#pragma once
#include <stdbool.h>

enum loop_kind {
    LOOP_NONE, // the line is in no loop of its function
    LOOP_UNCLEAR,
    LOOP_WAITS, // nothing in it could be work, though what it counts and prints may be the point of it
    LOOP_POLLS, // it only checks for something
    LOOP_WORKS, // it runs through data, for a set time or for ever, and checks for nothing
};

struct loop_reading {
    enum loop_kind kind;
    bool is_every_turn; // the line is under no condition within the loop
    bool may_throttle;  // it waits for an amount, as a rate limiter does, and so may end and be entered again unseen
};

static inline bool loop_only_waits(struct loop_reading loop) {
    return loop.kind == LOOP_WAITS || loop.kind == LOOP_POLLS;
}

// Of the innermost loop around the line.
struct loop_reading loop_in_text(const char *text, int line);
struct loop_reading loop_in_file(const char *path, int line);
// What the inner loop comes to, given the loop around it or around the call of its function.
struct loop_reading loop_within(struct loop_reading inner, struct loop_reading outer);
// It waits on an event or a condition, and ignores the result or loops on it. With a timeout that serves as a sleep.
bool line_may_pause(const char *line); // NULL is false
