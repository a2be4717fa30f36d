#include "probe/source/redact.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/strings.h"

#define MASK "***"
#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define NAME_CHARACTERS ALPHANUMERIC "_-."

enum { SHORTEST_TOKEN = 16, SHORTEST_RANDOM_WORD = 32, LONGEST_AUTHORITY = 1024, LONGEST_COUNT = 7 };

// A name is a secret's if one of its words is among the first, or it has one of the second anywhere.
static const char *const SECRET_WORDS[] = {"key", "token", "pass", "pw",  "auth", "cred",   "cookie",
                                           "sig", "pat",   "jwt",  "dsn", "pin",  "bearer", "login"};
static const char *const SECRET_PARTS[] = {"secret", "passw",     "passphrase",    "pwd",  "credential",
                                           "apikey", "signature", "authorization", "oauth"};
static const char *const TOKEN_PREFIXES[] = {
    "hf_",   "ghp_",  "gho_", "ghu_", "ghs_",  "ghr_", "github_pat_", "glpat-", "sk-",  "sk_live_",  "xoxb-",
    "xoxp-", "xapp-", "AKIA", "ASIA", "ya29.", "AIza", "nvapi-",      "pypi-",  "npm_", "wandb_v1_", "eyJ",
};

static bool is_secret_word(const char *word, size_t length) {
    if (length > 3 && tolower((unsigned char)word[length - 1]) == 's' && is_secret_word(word, length - 1)) return true;
    for (size_t i = 0; i < COUNT_OF(SECRET_WORDS); i++) {
        // The first three also end a compound, as in HFTOKEN.
        size_t own = strlen(SECRET_WORDS[i]);
        if ((length == own || (i < 3 && length > own)) && !strncasecmp(word + length - own, SECRET_WORDS[i], own))
            return true;
    }
    return false;
}

static bool is_secret_name(const char *name, size_t length) {
    for (size_t at = 0, start = 0; at < length; at++) {
        for (size_t i = 0; i < COUNT_OF(SECRET_PARTS); i++)
            if (at + strlen(SECRET_PARTS[i]) <= length &&
                !strncasecmp(name + at, SECRET_PARTS[i], strlen(SECRET_PARTS[i])))
                return true;
        unsigned char letter = (unsigned char)name[at], next = at + 1 < length ? (unsigned char)name[at + 1] : 0;
        if (isalpha(letter) && isalpha(next) && !(islower(letter) && isupper(next))) continue;
        if (isalpha(letter) && is_secret_word(name + start, at + 1 - start)) return true;
        start = at + 1;
    }
    return false;
}

// As in --max-tokens 100 and --pin-memory true.
static bool is_setting(const char *name, size_t name_length, const char *value, size_t length) {
    bool is_plural = memmem(name, name_length, "tokens", strlen("tokens")) || memmem(name, name_length, "TOKENS", 6);
    if (length && strspn(value, "0123456789") >= length) return length == 1 || (is_plural && length <= LONGEST_COUNT);
    return (length == strlen("true") && !strncasecmp(value, "true", length)) ||
           (length == strlen("false") && !strncasecmp(value, "false", length));
}

// A key that stands alone, as after `wandb login`. A commit's hash looks the same, and goes too unless it is in a path.
static bool looks_random(const char *word, size_t length) {
    size_t digits = 0, run = 0;
    for (; run < length && isalnum((unsigned char)word[length - 1 - run]); run++)
        digits += isdigit((unsigned char)word[length - 1 - run]) != 0;
    return run >= SHORTEST_RANDOM_WORD && digits >= 3 && digits < run;
}

// The length of the prefix to keep, if this word has a well-known token's shape. hf_hub_download_to_cache has not.
static size_t token_prefix(const char *word, size_t length) {
    for (size_t i = 0; i < COUNT_OF(TOKEN_PREFIXES); i++) {
        size_t prefix = strlen(TOKEN_PREFIXES[i]), run = 0;
        if (length < prefix + SHORTEST_TOKEN || !text_starts(word, TOKEN_PREFIXES[i])) continue;
        for (size_t at = prefix; at < length && run < SHORTEST_TOKEN; at++)
            run = isalnum((unsigned char)word[at]) ? run + 1 : 0;
        bool has_separators = !text_starts(word, "hf_") && !text_starts(word, "npm_");
        size_t digits = 0, capitals = 0;
        for (size_t at = prefix; at < length; at++) {
            digits += isdigit((unsigned char)word[at]) != 0;
            capitals += isupper((unsigned char)word[at]) != 0;
        }
        if (run >= SHORTEST_TOKEN || (has_separators && digits && capitals)) return prefix;
    }
    return 0;
}

struct scan {
    struct buffer *out;
    const char *at;
};

static bool is_quote(char letter) {
    return letter == '"' || letter == '\'';
}

static void copy_to(struct scan *scan, const char *end) {
    buffer_add(scan->out, scan->at, (size_t)(end - scan->at));
    scan->at = end;
}

static void mask(struct scan *scan, const char *start, const char *end) {
    copy_to(scan, start);
    if (end > start) buffer_add_text(scan->out, MASK);
    scan->at = end;
}

static const char *past_blanks(const char *text) {
    while (isspace((unsigned char)*text) || text_starts(text, "\\\n")) text++;
    return text;
}

static bool is_scheme(const char *text) {
    return !strncasecmp(text, "bearer ", strlen("bearer ")) || !strncasecmp(text, "basic ", strlen("basic ")) ||
           !strncasecmp(text, "token ", strlen("token "));
}

// The quote that closes the one at `opening`, or the end of the text.
static const char *closing_quote(const char *opening) {
    const char *end = opening + 1;
    while (*end && *end != *opening) end += *end == '\\' && end[1] ? 2 : 1;
    return end;
}

static void mask_value(struct scan *scan, const char *value, const char *name, size_t name_length) {
    if (isalpha((unsigned char)*value) && is_quote(value[1]) && strchr("bfru", *value)) value++;
    if (*value == '(' || *value == '[') {
        mask(scan, value + 1, value + strcspn(value, ")]"));
    } else if (*value == '\\' && is_quote(value[1])) {
        mask(scan, value + 2, value + 2 + strcspn(value + 2, "\\"));
    } else if (is_quote(*value)) {
        mask(scan, value + 1, closing_quote(value));
    } else if (*value != '$') {
        if (is_scheme(value)) value = past_blanks(strchr(value, ' '));
        bool is_header = name[name_length] == ':';
        size_t length = strcspn(value, is_header ? "\n\"'" : " \t\n\"'&;|");
        if (!is_setting(name, name_length, value, length)) mask(scan, value, value + length);
    }
}

// As --token does, and aws_secret_access_key after `aws configure set`.
static bool takes_next_word(const char *name, size_t length) {
    return *name == '-' || (memchr(name, '_', length) && !memchr(name, '.', length));
}

// Masks what follows a secret's name, in: NAME=x, --name x, Name: x, "name": "x".
static void mask_after_name(struct scan *scan, const char *name, size_t length) {
    const char *after = scan->at + strspn(scan->at, "\\\"']"), *sign = past_blanks(after);
    if ((*sign == '=' || *sign == ':') && sign[1] != *sign) {
        const char *value = past_blanks(sign + 1);
        bool is_empty_variable = sign == after && *sign == '=' && value > sign + 1;
        if (!is_empty_variable) mask_value(scan, value, name, length);
    } else if (takes_next_word(name, length) && after == scan->at && sign > after && !text_starts(sign, "--")) {
        mask_value(scan, sign, name, length);
    }
}

// At "://". A lone user name goes too, as that is where a token is put. After a colon, a password may hold a slash.
static void mask_url_credentials(struct scan *scan) {
    const char *start = scan->at + strlen("://"), *end = NULL;
    const char *stops = start[strcspn(start, ":/")] == ':' ? " \t\n\"'" : "/ \t\n\"'";
    for (const char *at = start; *at && !strchr(stops, *at) && at - start < LONGEST_AUTHORITY; at++)
        if (*at == '@') end = at;
    if (end)
        mask(scan, start, end);
    else
        copy_to(scan, start);
}

static bool is_user_option(const char *name, size_t length) {
    return (length == 2 && text_starts(name, "-u")) || (length == strlen("--user") && text_starts(name, "--user"));
}

// As in curl -u name:password.
static void mask_after_user(struct scan *scan) {
    const char *user = scan->at + strspn(scan->at, " =\"'"), *colon = user + strspn(user, NAME_CHARACTERS "@");
    if (*colon == ':') mask(scan, colon + 1, colon + strcspn(colon, " \t\n\"'"));
}

void redact_text(struct buffer *out, const char *text) {
    text = or_empty(text);
    struct scan scan = {out, text};
    while (*scan.at) {
        const char *word = scan.at;
        size_t length = strspn(word, NAME_CHARACTERS), prefix = token_prefix(word, length);
        if (prefix || (looks_random(word, length) && (word == text || word[-1] != '/'))) {
            mask(&scan, word + prefix, word + length);
        } else if (text_starts(word, "://")) {
            mask_url_credentials(&scan);
        } else if (text_starts(word, "Bearer ")) {
            copy_to(&scan, word + length);
            mask_value(&scan, past_blanks(scan.at), word, length);
        } else {
            copy_to(&scan, word + (length ? length : 1));
            if (is_user_option(word, length))
                mask_after_user(&scan);
            else if (length && is_secret_name(word, length))
                mask_after_name(&scan, word, length);
        }
    }
}

static const char *first_secret_name(const char *text, size_t *length) {
    for (; *text; text += *length ? *length : 1)
        if ((*length = strspn(text, NAME_CHARACTERS)) && is_secret_name(text, *length)) return text;
    return NULL;
}

// The start of a triple quote's end, or of a single one's; `width` is set to the number of quotes.
static const char *literal_end(const char *opening, size_t *width) {
    *width = opening[1] == *opening && opening[2] == *opening ? 3 : 1;
    const char *end =
        *width == 1 ? closing_quote(opening) : strstr(opening + 3, (char[]){*opening, *opening, *opening, 0});
    return end ? end : opening + strlen(opening);
}

// Whether the quoted text from `opening` to just before `after` is a subscript, a dict's key, an option or a variable.
static bool is_label(const char *line, const char *opening, const char *after) {
    bool is_first = opening > line && strchr("([", opening[-1]);
    bool is_variable = opening + 1 + strspn(opening + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == after - 1;
    return *after == ':' || (*after == ',' && opening[1] == '-') || (is_first && is_variable) ||
           (is_first && *after == ']' && opening - 1 > line && isalnum((unsigned char)opening[-2]));
}

void redact_source(struct buffer *out, const char *text) {
    size_t name_length = 0, width = 0;
    const char *name = first_secret_name(text, &name_length);
    struct scan scan = {out, text};
    for (const char *at; *(at = scan.at + strcspn(scan.at, "\"'#"));) {
        bool is_comment = *at == '#';
        const char *end = is_comment ? at + strlen(at) : literal_end(at, &width),
                   *start = at + (is_comment ? 1 : width);
        char *inside = xprintf("%.*s", (int)(end - start), start);
        // The name itself stays where it only says what the secret is, as in os.environ["HF_TOKEN"].
        bool is_the_name = start == name && end == name + name_length && *end && is_label(text, at, end + 1);
        copy_to(&scan, start);
        if (is_comment ? first_secret_name(inside, &width) != NULL : name && !is_the_name)
            mask(&scan, start, end);
        else
            redact_text(out, inside);
        free(inside);
        scan.at = end;
        copy_to(&scan, end + (is_comment ? 0 : strnlen(end, width)));
    }
    copy_to(&scan, scan.at + strlen(scan.at));
}

// The text after sh -c or python -c.
static void redact_script(struct buffer *out, const char *script) {
    struct buffer once = {0};
    redact_text(&once, script);
    for (char *rest = once.data, *line; (line = strsep(&rest, "\n"));) {
        redact_source(out, line);
        if (rest) buffer_add_text(out, "\n");
    }
    buffer_free(&once);
}

static void redact_argument(struct buffer *out, const char *previous, const char *argument) {
    size_t option = strspn(previous, NAME_CHARACTERS), name = strspn(argument, NAME_CHARACTERS "+");
    if (previous[option] || !takes_next_word(previous, option)) option = 0;
    bool is_script =
        option > 1 && *previous == '-' && previous[1] != '-' && previous[option - 1] == 'c'; // sh -c, bash -lc
    size_t user = strspn(argument, NAME_CHARACTERS "@");
    const char *value = argument + name + (argument[name] == '=');
    if (option && !text_starts(argument, "--") && is_secret_name(previous, option) &&
        !is_setting(previous, option, argument, strlen(argument)))
        buffer_add_text(out, MASK);
    else if (is_user_option(previous, option) && argument[user] == ':')
        buffer_printf(out, "%.*s:" MASK, (int)user, argument);
    else if (is_script)
        redact_script(out, argument);
    else if (argument[name] == '=' && *value && is_secret_name(argument, name) &&
             !is_setting(argument, name, value, strlen(value)))
        buffer_printf(out, "%.*s=" MASK, (int)name, argument);
    else
        redact_text(out, argument);
}

static void add_quoted(struct buffer *out, const char *word) {
    const char *at = word + strspn(word, NAME_CHARACTERS "/=:,+@%");
    while (text_starts(at, MASK)) at += strlen(MASK) + strspn(at + strlen(MASK), NAME_CHARACTERS "/=:,+@%");
    if (*word && !*at) {
        buffer_add_text(out, word);
        return;
    }
    buffer_add_text(out, "'");
    for (at = word; *at; at++)
        if (*at == '\'')
            buffer_add_text(out, "'\\''");
        else
            buffer_add(out, at, 1);
    buffer_add_text(out, "'");
}

void redact_command(struct buffer *out, const char *arguments, size_t length) {
    while (length > 1 && !arguments[length - 1] && !arguments[length - 2]) length--; // the padding after a new title
    struct buffer copy = {0}, word = {0};
    if (length) buffer_add(&copy, arguments, length); // the last argument may have been cut, and lack its NUL
    const char *previous = "";
    for (size_t at = 0; at < length; at += strlen(previous) + 1) {
        buffer_clear(&word);
        redact_argument(&word, previous, copy.data + at);
        if (at) buffer_add_text(out, " ");
        add_quoted(out, buffer_text(&word));
        previous = copy.data + at;
    }
    buffer_free(&word);
    buffer_free(&copy);
}
