#include "probe/environment/python_env.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/strings.h"
#include "knowledge/installed.h"

enum { MOST_SITES = 32, MOST_PACKAGES = 200, LONGEST_SETTINGS = 16384 };

const char *python_setting(struct arena *arena, const char *path, const char *name) {
    struct buffer file = {0};
    const char *value = NULL;
    file_read(&file, LONGEST_SETTINGS, "%s", path);
    for (const char *line = buffer_text(&file); *line && !value; line += strcspn(line, "\n"), line += *line == '\n') {
        const char *sign = line + strcspn(line, "=\n");
        if (*sign != '=' || !text_starts(line, name) || !strchr(" :=", line[strlen(name)])) continue;
        const char *start = sign + 1 + strspn(sign + 1, " '\"");
        value = arena_printf(arena, "%.*s", (int)strcspn(start, "'\"\r\n"), start);
    }
    buffer_free(&file);
    return value;
}

const char *find_program(struct arena *arena, const char *search_path, const char *name) {
    if (strchr(name, '/')) return arena_strdup(arena, name);
    for (const char *at = or_empty(search_path); *at; at += strcspn(at, ":"), at += *at == ':') {
        const char *path = arena_printf(arena, "%.*s/%s", (int)strcspn(at, ":"), at, name);
        struct stat status;
        if (*at != ':' && stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0) return path;
    }
    return NULL;
}

const struct package *python_env_find(const struct python_env *env, const char *pattern) {
    for (size_t i = 0; i < env->packages.count; i++)
        if (fnmatch(pattern, env->packages.items[i].name, 0) == 0) return &env->packages.items[i];
    return NULL;
}

// From a name such as "nvidia_cudnn_cu12-9.1.0.70.dist-info" or "torch-2.1.0-py3.10.egg-info".
static void add_package(struct python_env *env, const char *site, const char *entry) {
    const char *dash = strchr(entry, '-');
    if (!dash || !(text_ends(entry, ".dist-info") || text_ends(entry, ".egg-info"))) return;
    const char *end = strrchr(entry, '.');
    if (end <= dash) return;
    char *name = arena_printf(&env->arena, "%.*s", (int)(dash - entry), entry);
    for (char *at = name; *at; at++) *at = (char)(isalnum((unsigned char)*at) ? tolower((unsigned char)*at) : '-');
    if (!is_listed(name, GPU_PACKAGES) || python_env_find(env, name) || env->packages.count >= MOST_PACKAGES) return;
    char *version = arena_printf(&env->arena, "%.*s", (int)(end - dash - 1), dash + 1);
    version[strcspn(version, "-")] = '\0';
    *LIST_PUSH(&env->packages) = (struct package){name, version, site};
}

static int by_name(const void *left, const void *right) {
    return strcmp(((const struct package *)left)->name, ((const struct package *)right)->name);
}

void python_env_add_site(struct python_env *env, const char *folder) {
    char real[PATH_MAX];
    if (env->sites.count >= MOST_SITES || !realpath(folder, real)) return;
    for (size_t i = 0; i < env->sites.count; i++)
        if (text_is(env->sites.items[i], real)) return;
    DIR *directory = opendir(real);
    if (!directory) return;
    const char *site = *LIST_PUSH(&env->sites) = arena_strdup(&env->arena, real);
    for (struct dirent *entry = readdir(directory); entry; entry = readdir(directory))
        add_package(env, site, entry->d_name);
    closedir(directory);
    if (env->packages.count) qsort(env->packages.items, env->packages.count, sizeof(struct package), by_name);
}

static const char *folder_of(struct arena *arena, const char *path) {
    return arena_printf(arena, "%.*s", strchr(path, '/') ? (int)(path_name(path) - path - 1) : 0, path);
}

// "python3.12": from the program's real name, or else from the only standard library beside it.
static const char *library_name(struct arena *arena, const char *real) {
    if (text_starts(path_name(real), "python3.")) return path_name(real);
    glob_t found = {0};
    glob(arena_printf(arena, "%s/../lib/python3.*/os.py", folder_of(arena, real)), 0, NULL, &found);
    const char *name = found.gl_pathc ? path_name(folder_of(arena, found.gl_pathv[found.gl_pathc - 1])) : NULL;
    globfree(&found);
    return name;
}

static void add_prefix(struct python_env *env, const char *prefix, const char *library) {
    static const char *const FOLDERS[][2] = {
        {"lib", "site"}, {"lib64", "site"}, {"local/lib", "dist"}, {"local/lib", "site"}, {"local/lib64", "site"},
    };
    for (size_t i = 0; i < COUNT_OF(FOLDERS); i++)
        python_env_add_site(
            env, arena_printf(&env->arena, "%s/%s/%s/%s-packages", prefix, FOLDERS[i][0], library, FOLDERS[i][1]));
    python_env_add_site(env, arena_printf(&env->arena, "%s/lib/python3/dist-packages", prefix));
}

void python_env_add_interpreter(struct python_env *env, const char *interpreter) {
    struct arena *arena = &env->arena;
    const char *prefix = arena_printf(arena, "%s/..", folder_of(arena, interpreter));
    const char *settings = arena_printf(arena, "%s/pyvenv.cfg", prefix),
               *home = python_setting(arena, settings, "home");
    char real[PATH_MAX];
    if (!realpath(interpreter, real) || !text_starts(path_name(real), "python")) return;
    env->version = python_setting(arena, settings, "version");
    if (!env->version) env->version = python_setting(arena, settings, "version_info");
    const char *library = library_name(arena, real);
    if (!library && text_starts(env->version, "3."))
        library = arena_printf(arena, "python3.%ld", strtol(env->version + 2, NULL, 10));
    if (!library) return;
    if (!env->version) env->version = arena_strdup(arena, library + strlen("python"));

    for (const char *at = or_empty(getenv("PYTHONPATH")); *at; at += strcspn(at, ":"), at += *at == ':')
        python_env_add_site(env, arena_printf(arena, "%.*s", (int)strcspn(at, ":"), at));
    if (home) add_prefix(env, prefix, library);
    if (home && !text_is(python_setting(arena, settings, "include-system-site-packages"), "true")) return;
    if (getenv("HOME") && !getenv("PYTHONNOUSERSITE"))
        python_env_add_site(env, arena_printf(arena, "%s/.local/lib/%s/site-packages", getenv("HOME"), library));
    add_prefix(env, arena_printf(arena, "%s/..", home ? home : folder_of(arena, real)), library);
}

void python_env_free(struct python_env *env) {
    free(env->sites.items);
    free(env->packages.items);
    arena_free(&env->arena);
    *env = (struct python_env){0};
}
