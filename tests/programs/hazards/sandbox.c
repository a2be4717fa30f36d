// Allows itself only the system calls that the C library's malloc makes and getpid, and then allocates from two
// threads.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const unsigned ALLOWED[] = {SYS_brk,           SYS_mmap,       SYS_munmap, SYS_mremap,    SYS_madvise,
                                   SYS_write,         SYS_mprotect,   SYS_futex,  SYS_getrandom, SYS_exit,
                                   SYS_clock_gettime, SYS_exit_group, SYS_getpid};
enum { COUNT = sizeof ALLOWED / sizeof *ALLOWED };
static atomic_int finished;

static void confine(void) {
    struct sock_filter filter[COUNT + 3] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)};
    for (int i = 0; i < COUNT; i++)
        filter[1 + i] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ALLOWED[i], COUNT - i, 0);
    filter[COUNT + 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP);
    filter[COUNT + 2] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT + 3, filter}))
        _exit(9);
}

static void *allocate(void *unused) {
    void *volatile block = malloc(1);
    confine();
    for (int i = 0; i < 20000; i++) {
        free(block);
        block = malloc(1 << 20);
    }
    free(block);
    block = malloc((size_t)1 << 60);
    if (++finished == 2) _exit(write(STDOUT_FILENO, "done\n", 5) < 0 || block);
    free(block);
    syscall(SYS_exit, 0);
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, allocate, NULL);
    allocate(NULL);
}
