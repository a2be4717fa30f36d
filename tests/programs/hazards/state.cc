// Hidden state: what a hook must leave as the real function left it, and ways out of a hook other than returning.
#include <cfenv>
#include <csetjmp>
#include <new>
#include <stdexcept>
#include <ucontext.h>

#include "hazard.h"

SCENARIO(errno_is_kept) {
    CUhandle stream;
    assert(!fake_start(0));
#define SHOW(call) (errno = EDOM, (void)(call), printf("%s leaves %d\n", #call, errno))
    SHOW(use_heap());
    SHOW(use_kernel());
    SHOW(cuStreamCreate(&stream, 0));
    SHOW(cuStreamDestroy_v2(&stream));
    SHOW(dlsym(RTLD_DEFAULT, "cuMemAlloc_v2"));
    volatile size_t too_much = SIZE_MAX / 2;
    void *volatile block;
    SHOW(block = malloc(too_much));
    SHOW(block = mmap(nullptr, too_much, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    SHOW(open("/nothing", O_RDONLY));
    SHOW(close(999));
    SHOW(waitpid(-1, nullptr, WNOHANG));
}

static void print_error() {
    const char *message = dlerror();
    puts(message ? message : "no error");
}

SCENARIO(dlerror_is_kept) {
    print_error();
    use_everything();
    print_error();
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    assert(dlsym(driver, "cuStreamCreate"));
    print_error();
    assert(!dlsym(driver, "cuGraphClone") && !dlsym(RTLD_DEFAULT, "eglMakeCurrent"));
    print_error();
    print_error();
}

// Only the first call of a GPU function has to ask the loader for anything.
SCENARIO(dlerror_waits) {
    CUdeviceptr pointer;
    assert(!fake_start(0) && !cuMemAlloc_v2(&pointer, 1) && !cuMemFree_v2(pointer) &&
           !fake_launch(nullptr, 0, nullptr));
    assert(!dlopen("libnothing.so", RTLD_NOW));
    use_everything();
    print_error();
}

SCENARIO(floating_point_state_is_kept) {
    assert(!fake_start(0));
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    for (int i = 0; i < 200; i++) {
        use_everything();
        void *volatile block = malloc(100000);
        free(block);
    }
    printf("flags %d, rounding kept %d\n", fetestexcept(FE_ALL_EXCEPT), fegetround() == FE_UPWARD);
}

SCENARIO(exception_passes_through_new) {
    volatile size_t too_much = SIZE_MAX / 2;
    for (int round = 0; round < 2; round++) {
        try {
            operator delete(operator new(too_much));
        } catch (const std::exception &error) {
            puts(error.what());
        }
        use_everything();
        std::set_new_handler([] { throw std::runtime_error("from the handler"); });
    }
}

static sigjmp_buf escape;

static void queue_endless_kernel() {
    assert(!fake_start(0) && !fake_launch(nullptr, UINT32_MAX, nullptr));
}

SCENARIO(longjmp_leaves_a_wait) {
    queue_endless_kernel();
    signal(SIGALRM, [](int) { siglongjmp(escape, 1); });
    if (!sigsetjmp(escape, 1)) {
        ualarm(50000, 0);
        cuCtxSynchronize();
    }
    void *volatile block = malloc(4 << 20);
    free(block);
    puts("escaped");
}

struct Witness {
    ~Witness() {
        puts("unwound");
    }
};

static pid_t sleeper;

SCENARIO(threads_are_cancelled_in_hooks) {
    queue_endless_kernel();
    if (!(sleeper = fork())) _exit(pause());
    void *(*const waits[])(void *) = {
        [](void *) -> void * { return Witness(), fake_start(0), cuCtxSynchronize(), nullptr; },
        [](void *) -> void * { return Witness(), waitpid(sleeper, nullptr, 0), nullptr; },
    };
    for (auto wait : waits) {
        pthread_t thread = start_thread(wait, nullptr);
        void *result;
        usleep(30000);
        pthread_cancel(thread);
        pthread_join(thread, &result);
        printf("cancelled %d\n", result == PTHREAD_CANCELED);
    }
    kill(sleeper, SIGTERM);
    printf("%d\n", status_of(sleeper));
}

// No call here is a cancellation point, so none may become one.
SCENARIO(hooks_are_no_cancellation_points) {
    run_threads(1, [](void *) -> void * {
        pthread_cancel(pthread_self());
        use_heap();
        use_gpu();
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
        puts("not cancelled");
        return nullptr;
    });
}

SCENARIO(smallest_thread_stack) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    assert(!pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN));
    assert(!pthread_create(
        &thread, &attributes, [](void *) -> void * { return use_everything(), nullptr; }, nullptr));
    pthread_join(thread, nullptr);
}

SCENARIO(coroutine_stack) {
    const size_t bytes = 16 << 10, guard = getpagesize();
    char *stack = (char *)mmap(nullptr, guard + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack, guard, PROT_NONE);
    ucontext_t caller, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = {stack + guard, 0, bytes};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, use_everything, 0);
    swapcontext(&caller, &coroutine);
}
