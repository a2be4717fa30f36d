// Writes lines for a terminal or a log. All text is made printable, and none can pass for an alarm.
#pragma once
#include "base/buffer.h"
#include "report/phrases.h"
#include "report/text.h"

// The values are SGR parameters.
#define INK_PLAIN ""
#define INK_BOLD "1"
#define INK_FAINT "2"
#define INK_RED "1;31"
#define INK_GREEN "1;32"
#define INK_YELLOW "1;33"
#define INK_BLUE "1;34"
#define INK_CYAN "36"

enum { MARGIN = 2 };

struct terminal {
    struct text_style style;
    struct phrases phrases;
    struct buffer text;
    int column;
};

// Writes what was gathered in one piece, so that the job's own output cannot cut into it, and releases the terminal.
void terminal_finish(struct terminal *terminal, FILE *out);

void terminal_put(struct terminal *terminal, const char *ink, const char *text);
// Breaks at spaces to fit the width, and indents the lines that follow.
void terminal_wrap(struct terminal *terminal, const char *ink, int indent, const char *text);
// The columns left on this line.
int terminal_room(const struct terminal *terminal);
// For text that must stay on one line: what does not fit is left off.
void terminal_clip(struct terminal *terminal, const char *ink, const char *text);
void terminal_pad_to(struct terminal *terminal, int column);
void terminal_end_line(struct terminal *terminal);
// A whole line, "  name:  text", with the text at `column`. An empty name continues the field above; no text, no line.
void terminal_field(struct terminal *terminal, const char *ink, const char *name, int column, const char *text);
// "warning[gpu-leak]". The only way to print such a thing.
void terminal_alarm(struct terminal *terminal, const struct finding *finding);

int printed_width(const char *text);
const char *severity_ink(enum severity severity);
