// fork and exec.
#include <sched.h>
#include <spawn.h>
#include <sys/syscall.h>

#include "hazard.h"

SCENARIO(child) {
    use_everything();
}

static void exec_child(char **environment) {
    execve(program_path, (char *[]){(char *)program_path, "child", NULL}, environment);
    _exit(99);
}

SCENARIO(fork_while_threads_are_in_hooks) {
    pthread_t threads[] = {start_thread(churn_until_stopped, NULL), start_thread(churn_until_stopped, NULL)};
    for (int i = 0; i < 40; i++) {
        pid_t pid = fork();
        use_heap();
        use_kernel();
        if (!pid) _exit(0);
        assert(status_of(pid) == 0);
    }
    stopping = true;
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
}

SCENARIO(fork_handlers_allocate) {
    pthread_atfork(use_heap, use_heap, use_heap);
    pid_t pid = fork();
    if (!pid) _exit(3);
    printf("%d\n", status_of(pid));
}

SCENARIO(fork_by_system_call) {
    use_everything();
    pid_t pid = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    use_heap();
    use_kernel();
    if (!pid) _exit(3);
    printf("%d\n", status_of(pid));
}

SCENARIO(vfork_spawn_and_system) {
    int kept = open("/dev/null", O_RDONLY);
    pid_t pid = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (!pid) {
        close(kept); // NOLINT(clang-analyzer-unix.Vfork)
        exec_child(environ);
    }
    printf("%d\n", status_of(pid));
    assert(!posix_spawn(&pid, program_path, NULL, NULL, (char *[]){"spawned", "child", NULL}, environ));
    printf("%d\n", status_of(pid));
    printf("%d\n", system("exit 7")); // NOLINT(cert-env33-c)
    use_everything();
}

SCENARIO(exec_with_an_empty_environment) {
    execve("/usr/bin/env", (char *[]){"env", NULL}, (char *[]){NULL});
    abort();
}

static void *exec_here(void *unused) {
    exec_child(environ);
    return unused;
}

SCENARIO(exec_from_a_thread) {
    start_thread(exec_here, NULL);
    for (;;) use_heap();
}

SCENARIO(failed_exec_goes_on) {
    printf("%d %d\n", execv("/nothing", (char *[]){"nothing", NULL}), errno == ENOENT);
    use_everything();
}

SCENARIO(daemon_closes_every_descriptor) {
    pid_t pid = fork();
    if (!pid) {
        setsid();
        for (int descriptor = 0; descriptor < 1024; descriptor++) close(descriptor);
        use_everything();
        if (fork() == 0) _exit(open("/dev/null", O_RDONLY));
        int status;
        wait(&status);
        _exit(WEXITSTATUS(status) + 10 * open("/dev/null", O_RDONLY));
    }
    printf("%d\n", status_of(pid));
}

SCENARIO(no_other_thread_or_child) {
    use_everything();
    int threads = -2; // for . and ..
    DIR *folder = opendir("/proc/self/task");
    assert(folder);
    while (readdir(folder)) threads++;
    closedir(folder);
    printf("%d threads, wait gives %d\n", threads, waitpid(-1, NULL, WNOHANG | __WALL));
}
