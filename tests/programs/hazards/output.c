// The calls that write, whose text gpuwhy keeps the end of.
#include <printf.h>
#include <stdarg.h>
#include <sys/time.h>
#include <sys/uio.h>

#include "hazard.h"

static void show(long result) {
    printf("%ld, errno %d\n", result, errno);
    errno = EDOM;
}

__attribute__((format(printf, 2, 3))) static int print_list(FILE *stream, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vfprintf(stream, format, arguments);
    va_end(arguments);
    return length;
}

static void write_every_way(FILE *stream) {
    errno = EDOM;
    show(fprintf(stream, "%m %s %d %d %d %d %d %.1f %Lg\n", "text", 1, 2, 3, 4, 5, 0.5, 2.5L));
    show(print_list(stream, "%2$s %1$40000d\n", 1, "long"));
    show(fputs("text", stream));
    show(fputc('a', stream));
    show(putc('\n', stream));
    show((long)fwrite("abc\n", 2, 2, stream));
    show((long)fwrite("", 0, 1, stream));
    show(write(fileno(stream), "raw\n", 4));
    show(writev(fileno(stream), &(struct iovec){"parts\n", 6}, 1));
    show(pwrite(fileno(stream), "at\n", 3, 0));
}

SCENARIO(writes_keep_their_results_and_errno) {
    write_every_way(stderr);
    FILE *full = fopen("/dev/full", "w");
    assert(full);
    setvbuf(full, NULL, _IONBF, 0);
    write_every_way(full);
    show(write(STDERR_FILENO, mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 64));
    dup2(fileno(full), STDERR_FILENO);
    write_every_way(stderr);
    close(STDERR_FILENO);
    write_every_way(stderr);
    fclose(full);
}

static int conversions;

static int convert(FILE *stream, const struct printf_info *info, const void *const *arguments) {
    (void)info, (void)arguments;
    return fprintf(stream, "%d", ++conversions);
}

static int takes_nothing(const struct printf_info *info, size_t count, int *types, int *sizes) { // NOLINT
    (void)info, (void)count, (void)types, (void)sizes;
    return 0;
}

SCENARIO(own_conversion_runs_once) {
    const char *volatile format = "%Y%s\n";
    register_printf_specifier('Y', convert, takes_nothing);
    fprintf(stderr, format, "");
    printf("%d\n", conversions);
}

static int full_disk;
static volatile sig_atomic_t interruptions;

static void write_in_handler(int number) {
    (void)number;
    int saved = errno;
    if (write(STDERR_FILENO, "x", 1) == 1 && write(full_disk, "x", 1) < 0) interruptions++;
    errno = saved;
}

// The page below the stack ends a handler that needs more than it has.
SCENARIO(handler_on_a_small_stack_writes) {
    const size_t page = (size_t)getpagesize(), room = (size_t)sysconf(_SC_MINSIGSTKSZ) + 3072;
    char *memory = mmap(NULL, page + room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory, page, PROT_NONE);
    sigaltstack(&(stack_t){.ss_sp = memory + page, .ss_size = room}, NULL);
    full_disk = open("/dev/full", O_WRONLY);
    assert(dup2(open("/dev/null", O_WRONLY), STDERR_FILENO) >= 0 && write(STDERR_FILENO, "x", 1) == 1);
    errno = 0; // binds its symbol, which takes much stack
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = write_in_handler, .sa_flags = SA_ONSTACK | SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    while (interruptions < 200) fprintf(stderr, "%d\n", interruptions);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void *print_until_cancelled(void *unused) {
    while (!stopping) fprintf(stderr, "%d %s\n", 1, "line");
    return unused;
}

SCENARIO(printing_threads_are_forked_and_cancelled) {
    assert(dup2(open("/dev/null", O_WRONLY), STDERR_FILENO) >= 0);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) threads[i] = start_thread(print_until_cancelled, NULL);
    for (int i = 0; i < 10; i++) {
        pid_t child = fork();
        if (!child) _exit(fprintf(stderr, "%d\n", i) != 2);
        printf("%d\n", status_of(child));
    }
    for (int i = 0; i < 4; i++) assert(!pthread_cancel(threads[i]) && !pthread_join(threads[i], NULL));
    printf("%d\n", fprintf(stderr, "%d\n", 1));
}
