// From outside, a loop that does a little work between sleeps looks like one that polls, and both may print. Their
// source usually tells them apart. It is read by indentation, so one reading serves Python, C and C++.
#pragma once
#include <stdbool.h>

enum loop_kind {
    LOOP_NONE, // the line is in no loop of its function
    LOOP_UNCLEAR,
    LOOP_POLLS, // it only checks for something
    LOOP_WORKS, // it runs through data, for a set time or for ever, and checks for nothing
};

// Of the innermost loop around the line.
enum loop_kind loop_in_text(const char *text, int line);
enum loop_kind loop_in_file(const char *path, int line);
// It waits on an event or a condition and ignores the result, so with a timeout it serves as a sleep. NULL is false.
bool line_only_waits(const char *line);
