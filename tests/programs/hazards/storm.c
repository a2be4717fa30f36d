// storm COUNT: that many short processes, of which one in ten starts a program.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    long count = strtol(argv[argc - 1], NULL, 10), succeeded = 0;
    if (!count) return 0;
    for (long i = 0; i < count; i++) {
        pid_t pid = fork();
        if (!pid && i % 10 == 0) execl(argv[0], argv[0], "0", NULL);
        if (!pid) _exit(0);
        int status;
        assert(waitpid(pid, &status, 0) == pid);
        succeeded += status == 0;
    }
    printf("%ld\n", succeeded);
}
