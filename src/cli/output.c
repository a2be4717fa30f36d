#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/strings.h"
#include "cli/cli.h"
#include "store/reader.h"

void output_discard(struct output *output) {
    if (output->stream && output->stream != stdout) fclose(output->stream);
    if (output->temporary) unlink(output->temporary);
    free(output->temporary);
    free(output->path);
    *output = (struct output){0};
}

static bool give_up(struct output *output, int cause) {
    complain("cannot write %s: %s", output->name, strerror(cause));
    output_discard(output);
    return false;
}

static mode_t usual_mode(void) {
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static bool is_standard_output(const struct stat *file) {
    struct stat standard;
    return fstat(STDOUT_FILENO, &standard) == 0 && standard.st_dev == file->st_dev && standard.st_ino == file->st_ino;
}

static bool open_beside(struct output *output, const char *path, mode_t mode) {
    output->path = realpath(path, NULL); // a link stays a link
    if (!output->path) output->path = xstrdup(path);
    int folder_length = (int)(path_name(output->path) - output->path);
    char *temporary = xprintf("%.*s.gpuwhy-XXXXXX", folder_length, output->path);
    int file = mkostemp(temporary, O_CLOEXEC);
    if (file < 0) {
        int cause = errno;
        free(temporary);
        return give_up(output, cause);
    }
    output->temporary = temporary;
    fchmod(file, mode); // some network filesystems refuse, and the file is as good without
    output->stream = fdopen(file, "w");
    return output->stream || give_up(output, errno);
}

bool output_open(struct output *output, const char *path) {
    *output = (struct output){.stream = stdout, .name = "the output"};
    signal(SIGXFSZ, SIG_IGN); // past `ulimit -f`, fail like a full disk and tidy up
    if (!path || text_is(path, "-")) return true;
    *output = (struct output){.name = path};
    if (!*path) {
        complain("-o needs a file name");
        return false;
    }
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) { // a pipe or a device cannot be replaced
        output->stream = fopen(path, "we");
        return output->stream || give_up(output, errno);
    }
    if (exists && (text_ends(path, ".gpuwhy") || is_recording(path))) {
        complain("%s is a recording, and is not written over", path);
        return false;
    }
    if (exists && is_standard_output(&old)) { // as /dev/stdout may be; replacing it would lose what was there before
        output->stream = stdout;
        return true;
    }
    if (exists && access(path, W_OK) != 0) return give_up(output, errno);
    return open_beside(output, path, exists ? old.st_mode & 0777 : usual_mode());
}

bool output_flush(struct output *output) {
    if (!output->stream) return true;
    int cause = 0;
    if (fflush(output->stream) != 0 || ferror(output->stream)) cause = errno ? errno : EIO;
    if (!cause && output->temporary && fsync(fileno(output->stream)) != 0 && errno != EINVAL) cause = errno;
    if (output->stream != stdout && fclose(output->stream) != 0 && !cause) cause = errno;
    output->stream = NULL;
    return !cause || give_up(output, cause);
}

bool output_close(struct output *output) {
    if (!output_flush(output)) return false;
    if (output->temporary && rename(output->temporary, output->path) != 0) return give_up(output, errno);
    free(output->temporary);
    free(output->path);
    *output = (struct output){0};
    return true;
}

int parse_output_options(int argc, char **argv, const char *usage, struct output_options *options) {
    enum { FORMAT = 256 };
    static const struct option OPTIONS[] = {{"format", required_argument, NULL, FORMAT},
                                            {"output", required_argument, NULL, 'o'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    opterr = 0;
    for (int option; (option = getopt_long(argc, argv, ":o:h", OPTIONS, NULL)) != -1;) {
        if (option == FORMAT) {
            options->format = optarg;
        } else if (option == 'o') {
            options->path = optarg;
        } else if (option == 'h') {
            fputs(usage, stdout);
            return 0;
        } else {
            complain_of_option(option, argv);
            return EXIT_BAD_CALL;
        }
    }
    return -1;
}
