// The system call says how a thread waits; its frames often say better what for. A window's event loop, a collective
// and a deadlock may all be one futex.
#include <stdlib.h>

#include "analysis/waits/waits.h"
#include "base/strings.h"
#include "schema/names_threads.h"

// clang-format off
static const struct landmark DEBUGGERS[] = {
    {"/pdb.py", "interaction"}, {"/pdb.py", "_cmdloop"}, {"/pudb/", "interaction"}, {"pydevd", "do_wait_suspend"},
    {"/debugpy/", "wait_for_client"},
};
static const struct landmark PROMPTS[] = {
    {"/code.py", "interact"}, {"/_pyrepl/", "readline"}, {"/IPython/terminal/", "prompt_for_code"},
};
static const struct landmark BASIC_PROMPTS[] = {{NULL, "PyOS_Readline"}, {NULL, "PyRun_Interactive*"}, {NULL, "_PyRun_Interactive*"}};
static const struct landmark NOTEBOOKS[] = {{"/ipykernel/kernelapp.py", "start"}};
static const struct landmark SERVERS[] = {{"/grpc/", "wait_for_termination"}, {NULL, "grpc::Server::Wait"}};
static const struct landmark PRIVATE_LISTENERS[] = {{"/multiprocessing/resource_sharer.py", "_serve"}};
static const struct landmark COLLECTIVES[] = {
    {"/torch/distributed/distributed_c10d.py", NULL}, {"/torch/distributed/rendezvous.py", NULL},
    {"/torch/distributed/elastic/", "next_rendezvous"}, {"/jax/_src/distributed.py", NULL},
    {"/jax/experimental/multihost_utils.py", NULL}, {"/horovod/", NULL}, {NULL, "c10d::*"}, {NULL, "gloo::*"},
    {NULL, "nccl*"}, {NULL, "MPI_*"}, {NULL, "PMPI_*"},
};
static const struct landmark WINDOWS[] = {
    {"/tkinter/", "mainloop"}, {"/tkinter/", "wait_*"}, {"/tkinter/", "show"}, {"/matplotlib/pyplot.py", "show"},
    {"/matplotlib/", "blocking_input_loop"}, {"/pyglet/app/", "run"}, {"/pyvista/", "show"}, {"/mujoco/viewer.py", "launch"},
    {NULL, "Tcl_DoOneEvent"}, {NULL, "QEventLoop::exec"}, {NULL, "gtk_main"}, {NULL, "g_application_run"},
    {NULL, "XNextEvent"}, {NULL, "xcb_wait_for_event"}, {NULL, "glfwWaitEvents"}, {NULL, "SDL_WaitEvent*"},
    {NULL, "glutMainLoop"}, {NULL, "cv::waitKey*"}, {NULL, "cvWaitKey"},
};
static const struct landmark LOCKS[] = {
    {"/multiprocessing/synchronize.py", "__enter__"}, {"/filelock/", "acquire"}, {"/torch/utils/file_baton.py", "wait"},
};
static const struct landmark CHILD_WAITS[] = {
    {"/subprocess.py", NULL}, {"/multiprocessing/pool.py", NULL}, {"/multiprocessing/queues.py", NULL},
    {"/multiprocessing/connection.py", NULL}, {"/multiprocessing/popen_fork.py", "wait"},
    {"/concurrent/futures/process.py", NULL}, {"/torch/utils/data/dataloader.py", "_try_get_data"},
    {"/joblib/parallel.py", NULL}, {"/ray/_private/worker.py", "get_objects"}, {"/ray/_private/worker.py", "wait"},
};
static const struct landmark EVENT_LOOPS[] = {{"/asyncio/base_events.py", "_run_once"}};
static const struct landmark JOINS[] = {
    {"/threading.py", "join"}, {"/threading.py", "_shutdown"}, {"/concurrent/futures/", NULL}, {NULL, "std::thread::join"},
};
static const struct landmark HANDOVERS[] = {
    {"/threading.py", "wait"}, {"/queue.py", NULL}, {NULL, "pthread_cond_*"}, {NULL, "std::condition_variable::wait"},
    {NULL, "std::__atomic_futex_unsigned*"},
};
static const struct landmark MUTEXES[] = {{NULL, "pthread_mutex_*"}, {NULL, "__pthread_mutex_*"}, {NULL, "___pthread_mutex_*"}};
static const struct landmark GPU_WAITS[] = {
    {"/jax/", "block_until_ready"}, {"/jax/", "_value"}, {"/torch/cuda/", "synchronize"}, {"libcuda.so", NULL},
    {NULL, "xla::*"},
};

static const struct {
    const char *object;
    enum meaning meaning;
} OBJECT_MEANINGS[] = {
    {OBJECT_GPU, MEANS_GPU_WAIT}, {OBJECT_LOCK, MEANS_LOCK},       {OBJECT_FILE_LOCK, MEANS_LOCK},
    {OBJECT_TIMER, MEANS_SLEEP},  {OBJECT_POLL_LOOP, MEANS_POLLING}, {OBJECT_CHILD, MEANS_CHILD},
    {OBJECT_FILE, MEANS_FILE},    {OBJECT_PIPE, MEANS_FILE},       {OBJECT_STDIN, MEANS_STDIN},
    {OBJECT_SOCKET, MEANS_NETWORK}, {OBJECT_NETWORK, MEANS_NETWORK}, {OBJECT_LISTENER, MEANS_IDLE},
    {OBJECT_DEBUGGER, MEANS_DEBUGGER}, {OBJECT_PACED_LOOP, MEANS_PACING},
};
// clang-format on

static enum meaning meaning_of_object(const struct row_activity *activity) {
    if (text_is(activity->object, OBJECT_PIPE) && activity->peer) return MEANS_CHILD;
    for (size_t i = 0; i < COUNT_OF(OBJECT_MEANINGS); i++)
        if (text_is(activity->object, OBJECT_MEANINGS[i].object)) return OBJECT_MEANINGS[i].meaning;
    if (text_is(activity->state, STATE_STOPPED)) return MEANS_STOPPED;
    return text_is(activity->state, STATE_DISK) ? MEANS_FILE : MEANS_UNKNOWN;
}

// For built-in functions, which have no frame. Only the innermost Python frame's line can be calling one.
static bool line_calls(const struct waiter *wait, const char *call) {
    for (size_t i = 0; i < wait->stack.count; i++) {
        const struct frame *frame = wait->stack.frames[i];
        if (!frame->is_python) continue;
        const char *found = strstr(or_empty(frame->source), call);
        return found && (found == frame->source || found[-1] != '_');
    }
    return false;
}

// A shell or an interpreter that was given no script.
static bool is_interactive(const struct waiter *wait) {
    static const char *const PROGRAMS[] = {"python", "ipython", "bash",  "sh", "dash", "zsh",
                                           "fish",   "tcsh",    "julia", "R",  "gdb"};
    const char *command = wait->process->row.command;
    bool has_script = false, is_known = false;
    for (const char *space = command; (space = strchr(space, ' ')); space++) has_script |= space[1] != '-';
    for (size_t i = 0; i < COUNT_OF(PROGRAMS); i++) {
        const char *name = wait->activity->thread_name;
        is_known |= text_starts(name, PROGRAMS[i]) &&
                    !name[strlen(PROGRAMS[i]) + strspn(name + strlen(PROGRAMS[i]), "0123456789.")];
    }
    return is_known && (!has_script || text_ends(command, "/ipython"));
}

static bool is_between_commands(const struct waiter *wait, enum meaning plain) {
    if (wait->own_code) return false;
    if (STACK_HAS(wait->stack, NOTEBOOKS) || STACK_HAS(wait->stack, PROMPTS)) return true;
    return wait->activity->is_main &&
           (STACK_HAS(wait->stack, BASIC_PROMPTS) || (plain == MEANS_STDIN && is_interactive(wait)));
}

static bool has_children_since(const struct wait_snapshot *snapshot, const struct process *process, double time) {
    for (size_t i = 0; i < snapshot->model->processes.count; i++)
        if (snapshot->model->processes.items[i]->row.parent == process->row.id &&
            process_end(snapshot->model, snapshot->model->processes.items[i]) >= time)
            return true;
    return false;
}

// Without frames or arguments, a futex or a pipe could be anything.
static enum meaning meaning_when_refused(const struct wait_snapshot *snapshot, const struct waiter *wait,
                                         enum meaning plain) {
    const char *toolkit = model_fact(snapshot->model, wait->process->row.id, FACT_WINDOW_TOOLKIT);
    bool may_be_event_loop = plain == MEANS_LOCK || text_is(wait->activity->object, OBJECT_EVENT);
    if (may_be_event_loop && toolkit && !text_is(toolkit, "X11")) return MEANS_WINDOW;
    return text_is(wait->activity->object, OBJECT_LOCK) || text_is(wait->activity->object, OBJECT_PIPE) ? MEANS_UNKNOWN
                                                                                                        : plain;
}

// Where the kernel shows no system calls, as under gVisor.
static enum meaning meaning_of_line(const struct waiter *wait) {
    if (line_calls(wait, "input(")) return MEANS_STDIN;
    if (wait->activity->call || !text_is(wait->activity->state, STATE_SLEEPING)) return MEANS_UNKNOWN;
    if (line_calls(wait, ".acquire(")) return MEANS_LOCK;
    return line_calls(wait, "sleep(") ? MEANS_PACING : MEANS_UNKNOWN;
}

static bool waits_for_busy_gpu(const struct wait_snapshot *snapshot, const struct waiter *wait) {
    const double busy = 0.9;
    return (STACK_HAS(wait->stack, GPU_WAITS) || line_calls(wait, "block_until_ready(") ||
            line_calls(wait, ".query(")) &&
           job_gpu_utilization(snapshot->model, snapshot->period) >= busy;
}

static enum meaning meaning_of(const struct wait_snapshot *snapshot, const struct waiter *wait) {
    const struct row_activity *activity = wait->activity;
    enum meaning plain = meaning_of_object(activity);
    if (plain == MEANS_STOPPED || plain == MEANS_DEBUGGER) return plain;
    if (model_fact(snapshot->model, wait->process->row.id, FACT_STACKS_REFUSED) && plain != MEANS_GPU_WAIT)
        return meaning_when_refused(snapshot, wait, plain);
    if (STACK_HAS(wait->stack, PRIVATE_LISTENERS)) return MEANS_UNKNOWN; // every DataLoader worker has one
    if (is_between_commands(wait, plain) || STACK_HAS(wait->stack, SERVERS)) return MEANS_IDLE;
    if (STACK_HAS(wait->stack, DEBUGGERS) || STACK_HAS(wait->stack, PROMPTS)) return MEANS_DEBUGGER;
    if (STACK_HAS(wait->stack, COLLECTIVES)) return MEANS_COLLECTIVE;
    if (plain == MEANS_GPU_WAIT) return text_has(activity->detail, "nccl") ? MEANS_COLLECTIVE : plain;
    // While it waits for a line, Python may run a toolkit's event loop.
    if (plain == MEANS_STDIN || STACK_HAS(wait->stack, BASIC_PROMPTS)) return MEANS_STDIN;
    if (STACK_HAS(wait->stack, WINDOWS) || line_calls(wait, "waitKey(")) return MEANS_WINDOW;
    if (plain == MEANS_UNKNOWN) plain = meaning_of_line(wait);
    if (STACK_HAS(wait->stack, LOCKS)) return MEANS_LOCK;
    if (plain == MEANS_IDLE || text_is(activity->object, OBJECT_NETWORK)) return plain;
    struct stack inner = stack_below_user(wait->stack);
    double lately = snapshot->period.from - snapshot->stall_after; // a pool goes on waiting for a worker that has died
    if (STACK_HAS(inner, CHILD_WAITS) && has_children_since(snapshot, wait->process, lately)) return MEANS_CHILD;
    if (plain == MEANS_UNKNOWN && STACK_HAS(inner, EVENT_LOOPS))
        return has_children_since(snapshot, wait->process, (snapshot->period.from + snapshot->period.to) / 2)
                   ? MEANS_CHILD
                   : MEANS_LOCK;
    return waits_for_busy_gpu(snapshot, wait) ? MEANS_GPU_WAIT : plain;
}

void interpret_wait(const struct wait_snapshot *snapshot, struct waiter *wait) {
    wait->meaning = meaning_of(snapshot, wait);
    if (wait->meaning != MEANS_LOCK || text_is(wait->activity->object, OBJECT_FILE_LOCK)) return;
    struct stack inner = stack_below_user(wait->stack);
    if (STACK_HAS(inner, MUTEXES) || STACK_HAS(inner, LOCKS)) return;
    wait->is_join = wait->activity->peer || STACK_HAS(inner, JOINS);
    wait->is_for_thread = wait->is_join || STACK_HAS(inner, HANDOVERS) || STACK_HAS(inner, EVENT_LOOPS);
}

bool is_pending_timer(const struct waiter *wait) {
    for (size_t i = 0; i + 1 < wait->stack.count; i++) {
        const struct frame *inner = wait->stack.frames[i], *outer = wait->stack.frames[i + 1];
        if (text_is(inner->function, "wait") && text_is(outer->function, "run") &&
            text_ends(outer->file, "/threading.py"))
            return true;
    }
    return false;
}

// One that is over within a few times --stall-after was meant, and is no hang.
bool is_brief_sleep(const struct wait_snapshot *snapshot, const struct waiter *wait) {
    const double times = 5;
    const char *length = wait->activity->detail;
    return wait->meaning == MEANS_SLEEP && length && strtod(length, NULL) <= times * snapshot->stall_after;
}
