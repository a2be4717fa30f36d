#include "probe/source/redact.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/strings.h"

#define MASK "***"
#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define NAME_CHARACTERS ALPHANUMERIC "_-."

enum { LONGEST_NAME = 96, SHORTEST_TOKEN = 16, LONGEST_AUTHORITY = 1024 };

// Each list is words between spaces.
static const char SECRET_WORDS[] = " secret secrets password passwd passphrase credential credentials ";
static const char SECRET_ENDINGS[] = " token apikey authkey auth authorization cookie signature sig pat jwt dsn ";
static const char HARMLESS_ENDINGS[] = " file path dir name stdin env length ";
static const char KINDS_OF_KEY[] = " api access private auth account license master app client encryption signing "
                                   "subscription session wandb hf openai ";
static const char MODEL_TOKENS[] = " pad eos bos eot eod unk sep cls mask start end stop special per next last first "
                                   "max min num image placeholder class ";
static const char *const TOKEN_PREFIXES[] = {
    "hf_",   "ghp_",  "gho_", "ghu_", "ghs_",  "ghr_", "github_pat_", "glpat-", "sk-",  "sk_live_",  "xoxb-",
    "xoxp-", "xapp-", "AKIA", "ASIA", "ya29.", "AIza", "nvapi-",      "pypi-",  "npm_", "wandb_v1_", "eyJ",
};

static bool is_listed(const char *list, const char *word) {
    size_t length = strlen(word);
    for (const char *at = length ? strstr(list, word) : NULL; at; at = strstr(at + 1, word))
        if (at[-1] == ' ' && at[length] == ' ') return true;
    return false;
}

static bool is_upper_case(const char *name, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (islower((unsigned char)name[i])) return false;
    return true;
}

// Judges whole words, so that --max-tokens and --tokenizer are no secrets and --hf-token and apiKey are.
static bool is_secret_name(const char *name, size_t length) {
    if (length > LONGEST_NAME) return false;
    char words[2 * LONGEST_NAME + 1];
    size_t used = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned char letter = (unsigned char)name[i];
        if (i && isupper(letter) && islower((unsigned char)name[i - 1])) words[used++] = ' ';
        words[used++] = (char)(isalnum(letter) ? tolower(letter) : ' ');
    }
    words[used] = '\0';
    const char *before = "", *last = "";
    bool has_secret_word = false;
    char *rest = NULL;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        if (text_is(word, "no") && !*last) return false;
        has_secret_word |= is_listed(SECRET_WORDS, word) || text_ends(word, "password");
        before = last;
        last = word;
    }
    bool is_variable = *before && is_upper_case(name, length);
    if (has_secret_word) return !is_listed(HARMLESS_ENDINGS, last);
    if (text_is(last, "key")) return is_variable || is_listed(KINDS_OF_KEY, before) || (!*before && *name == '-');
    if (text_is(last, "pass") || text_is(last, "pwd")) return is_variable || text_is(before, "db");
    if (text_is(last, "token")) return !is_listed(MODEL_TOKENS, before);
    return is_listed(SECRET_ENDINGS, last) || text_ends(last, "token");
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
    bool is_source;
    char quote; // the one that is open, or 0
};

static bool is_quote(char letter) {
    return letter == '"' || letter == '\'';
}

static void copy_to(struct scan *scan, const char *end) {
    buffer_add(scan->out, scan->at, (size_t)(end - scan->at));
    for (; scan->at < end; scan->at++)
        if (is_quote(*scan->at) && (!scan->quote || scan->quote == *scan->at))
            scan->quote = (char)(scan->quote ? 0 : *scan->at);
}

static void mask(struct scan *scan, const char *start, const char *end) {
    copy_to(scan, start);
    if (end > start) buffer_add_text(scan->out, MASK);
    scan->at = end;
}

static const char *past_blanks(const char *text) {
    return text + strspn(text, " \t");
}

static bool is_scheme(const char *text) {
    return !strncasecmp(text, "bearer ", strlen("bearer ")) || !strncasecmp(text, "basic ", strlen("basic ")) ||
           !strncasecmp(text, "token ", strlen("token "));
}

static void mask_value(struct scan *scan, const char *value, bool needs_quotes) {
    const char *opening = value + (*value && strchr("bfr\\", *value) && is_quote(value[1]));
    bool closes =
        *opening == scan->quote && *value != '\\' && !memchr(scan->at, scan->quote, (size_t)(value - scan->at));
    if (is_quote(*opening) && !closes) {
        const char *end = opening + 1;
        while (*end && *end != *opening) end += *end == '\\' && end[1] && *value != '\\' ? 2 : 1;
        mask(scan, opening + 1, end - (*value == '\\' && end > opening + 1 && end[-1] == '\\'));
    } else if (!needs_quotes && *value != '$') {
        if (is_scheme(value)) value = past_blanks(strchr(value, ' '));
        mask(scan, value, value + strcspn(value, " \t\n\"'&;|"));
    }
}

// Masks what follows a secret's name, in: NAME=x, --name x, Name: x, name = "x", ["NAME"] = "x", ("NAME", "x").
static void mask_after_name(struct scan *scan, const char *name, size_t length) {
    const char *after = scan->at + strspn(scan->at, "\\\"']"), *sign = past_blanks(after);
    bool is_code = scan->is_source && (!scan->quote || after > scan->at);
    if (*sign == '=' || *sign == ':') {
        const char *value = past_blanks(sign + strspn(sign, "=:"));
        if (is_code && text_starts(value, "str = ")) value += strlen("str = ");
        bool is_empty_variable = !is_code && sign == after && *sign == '=' && value > sign + 1;
        if (!is_empty_variable) mask_value(scan, value, is_code);
    } else if (*sign == ',' && after > scan->at && (*name == '-' || is_upper_case(name, length))) {
        const char *value = past_blanks(sign + 1);
        if (*value && value[1] != '-') mask_value(scan, value, true);
    } else if (*name == '-' && after == scan->at && sign > after && *sign != '-') {
        mask_value(scan, sign, is_code);
    }
}

// At "://". A lone user name goes too, as that is where a token is put.
static void mask_url_credentials(struct scan *scan) {
    const char *start = scan->at + strlen("://"), *end = NULL;
    for (const char *at = start; *at && !strchr("/ \t\n\"'", *at) && at - start < LONGEST_AUTHORITY; at++)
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

static void redact(struct buffer *out, const char *text, bool is_source) {
    struct scan scan = {out, or_empty(text), is_source, 0};
    while (*scan.at) {
        const char *word = scan.at;
        size_t length = strspn(word, NAME_CHARACTERS), prefix = token_prefix(word, length);
        if (prefix) {
            mask(&scan, word + prefix, word + length);
        } else if (text_starts(word, "://")) {
            mask_url_credentials(&scan);
        } else if (text_starts(word, "Bearer ")) {
            mask_value(&scan, past_blanks(word + length), false);
            if (scan.at == word) copy_to(&scan, word + length);
        } else {
            copy_to(&scan, word + (length ? length : 1));
            if (is_user_option(word, length))
                mask_after_user(&scan);
            else if (length && is_secret_name(word, length))
                mask_after_name(&scan, word, length);
        }
    }
}

void redact_text(struct buffer *out, const char *text) {
    redact(out, text, false);
}

void redact_source(struct buffer *out, const char *text) {
    redact(out, text, true);
}

static void redact_argument(struct buffer *out, const char *previous, const char *argument) {
    size_t option = *previous == '-' ? strspn(previous, NAME_CHARACTERS) : 0, name = strspn(argument, NAME_CHARACTERS);
    if (previous[option]) option = 0;
    bool is_script = option && previous[1] != '-' && previous[option - 1] == 'c'; // sh -c, bash -lc
    size_t user = strspn(argument, NAME_CHARACTERS "@");
    if (option && !text_starts(argument, "--") && is_secret_name(previous, option))
        buffer_add_text(out, MASK);
    else if (is_user_option(previous, option) && argument[user] == ':')
        buffer_printf(out, "%.*s:" MASK, (int)user, argument);
    else if (!is_script && argument[name] == '=' && argument[name + 1] && is_secret_name(argument, name))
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
