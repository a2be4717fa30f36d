#include "cli/top/screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/printable.h"
#include "base/strings.h"

enum { ESCAPE = 27, ESCAPE_MILLISECONDS = 50, FIRST_COLOUR = 30, COLOURS = 8 };

static struct text_style style;

// ncurses restores the terminal on SIGINT and SIGTERM only.
static void quit_as_terminated(int number) {
    (void)number;
    raise(SIGTERM);
}

bool screen_open(struct error *error) {
    // A packaged ncurses knows only the folder that it was built for.
    setenv("TERMINFO_DIRS", "/etc/terminfo:/lib/terminfo:/usr/share/terminfo", false);
    style = text_style_for(stdout);
    // A container often lacks the locale that ssh brings along.
    style.unicode = style.unicode && (setlocale(LC_CTYPE, "") || setlocale(LC_CTYPE, "C.UTF-8"));
    // An exported LINES or COLUMNS would pin the size.
    unsetenv("LINES");
    unsetenv("COLUMNS");
    // Nearly every terminal understands xterm's codes.
    if (!newterm(NULL, stdout, stdin) &&
        (text_is(getenv("TERM"), "dumb") || setenv("TERMINFO", XTERM_DESCRIPTION, true) ||
         !newterm("xterm", stdout, stdin)))
        return fail(error, "the terminal '%s' cannot be used: pipe the output to get one snapshot",
                    or_empty(getenv("TERM")));
    if (!tigetstr("cup")) {
        endwin();
        return fail(error, "the terminal '%s' cannot move its cursor: pipe the output to get one snapshot", termname());
    }
    signal(SIGQUIT, quit_as_terminated);
    cbreak();
    noecho();
    keypad(stdscr, true);
    curs_set(0);
    set_escdelay(ESCAPE_MILLISECONDS);
    style.colour = style.colour && has_colors() && start_color() == OK && use_default_colors() == OK;
    for (short i = 1; style.colour && i < COLOURS; i++) init_pair(i, i, -1);
    return true;
}

void screen_close(void) {
    endwin();
}

struct text_style screen_style(void) {
    style.width = COLS;
    return style;
}

int screen_rows(void) {
    return LINES > 1 ? LINES - 1 : 1;
}

// Reports write only these few SGR codes, and spell out any escape in the job's text.
static attr_t read_ink(const char **text) {
    attr_t ink = A_NORMAL;
    for (char *end = (char *)*text + 1; *end && *end != 'm'; *text = end + (*end != '\0')) {
        long code = strtol(end + 1, &end, 10);
        ink |= code == 1 ? A_BOLD : code == 2 ? A_DIM : code > FIRST_COLOUR ? COLOR_PAIR(code - FIRST_COLOUR) : 0;
    }
    return ink;
}

static void put_line(int row, const char *text, const char *end, attr_t mark) {
    move(row, 0);
    attrset(mark);
    for (int column = 0; text < end;) {
        if (*text == ESCAPE) {
            attr_t ink = read_ink(&text);
            attrset(mark ? mark : ink);
            continue;
        }
        wchar_t character = (wchar_t)utf8_next(&text);
        column += character_width((uint32_t)character);
        if (column > COLS) break;
        if (!style.unicode && character > '~') character = '?';
        addnwstr(&character, 1);
    }
    if (mark) mvchgat(row, 0, -1, mark, 0, NULL);
}

void screen_show(const char *text, int first_line, int chosen, const char *footer) {
    erase();
    for (int line = 0; *text && line < first_line + screen_rows(); line++) {
        const char *end = strchrnul(text, '\n');
        if (line >= first_line) put_line(line - first_line, text, end, line == chosen ? A_REVERSE : 0);
        text = end + (*end != '\0');
    }
    if (LINES > 1) put_line(LINES - 1, footer, footer + strlen(footer), A_DIM);
    refresh();
}

enum key screen_await_key(double seconds) {
    static const struct {
        enum key key;
        int codes[4];
    } KEYS[] = {{QUIT, {'q', 'Q'}},
                {BACK, {ESCAPE, KEY_LEFT, KEY_BACKSPACE, 'h'}},
                {OPEN, {'\n', KEY_ENTER, KEY_RIGHT, 'l'}},
                {UP, {KEY_UP, 'k'}},
                {DOWN, {KEY_DOWN, 'j', '\t'}},
                {PAGE_UP, {KEY_PPAGE, 'b'}},
                {PAGE_DOWN, {KEY_NPAGE, ' '}},
                {TO_TOP, {KEY_HOME, 'g'}},
                {TO_BOTTOM, {KEY_END, 'G'}}};
    timeout((int)(seconds * 1000) + 1);
    int code = getch();
    struct pollfd input = {STDIN_FILENO, 0, 0};
    // Under nohup, a terminal that has gone would otherwise be read without end.
    if (code == ERR && poll(&input, 1, 0) > 0) return QUIT;
    for (size_t i = 0; code && i < COUNT_OF(KEYS); i++)
        for (size_t j = 0; j < COUNT_OF(KEYS[i].codes); j++)
            if (KEYS[i].codes[j] == code) return KEYS[i].key;
    return NO_KEY;
}
