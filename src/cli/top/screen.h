// Shows lines of a report's text with ncurses, and reads keys.
#pragma once
#include "base/error.h"
#include "report/text.h"

enum key { NO_KEY, QUIT, BACK, OPEN, UP, DOWN, PAGE_UP, PAGE_DOWN, TO_TOP, TO_BOTTOM };

bool screen_open(struct error *error);
void screen_close(void);
struct text_style screen_style(void); // as of the last resize
int screen_rows(void);                // that text can have
// `chosen` is the line to mark, or -1.
void screen_show(const char *text, int first_line, int chosen, const char *footer);
enum key screen_await_key(double seconds); // a resize ends the wait too
