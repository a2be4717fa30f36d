#include "probe/source/shell_script.h"

#include <limits.h>
#include <regex.h>
#include <stdio.h>

#include "base/file.h"
#include "base/strings.h"

enum { LARGEST_SCRIPT = 1 << 16 };

#define TEST "(\\[\\[?|test) +(! +)?-[defrsSx] "
#define PROBE "(kill -0|pgrep|grep|ls|curl|wget|nc|ping) "
static const char POLLING[] = "(while|until) +(! +)?(" TEST "|" PROBE ")|" TEST ".*(&&|\\|\\||then)[[:space:]]+break";

static void read_script(struct buffer *text, const char *command, const char *directory) {
    const char *word = strchr(command, ' ');
    while (word && word[1] == '-') word = strchr(word + 1, ' ');
    if (!word) return;
    word++;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%.*s", *word == '/' ? "" : or_empty(directory), (int)strcspn(word, " "), word);
    file_read_regular(text, LARGEST_SCRIPT, path);
}

bool shell_script_polls(const char *command, const char *directory) {
    regex_t polling;
    if (regcomp(&polling, POLLING, REG_EXTENDED | REG_NOSUB | REG_NEWLINE)) return false;
    struct buffer script = {0};
    read_script(&script, command, directory);
    bool polls = !regexec(&polling, command, 0, NULL, 0) || !regexec(&polling, buffer_text(&script), 0, NULL, 0);
    buffer_free(&script);
    regfree(&polling);
    return polls;
}
