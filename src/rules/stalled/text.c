#include <math.h>
#include <stdlib.h>

#include "base/demangle.h"
#include "base/strings.h"
#include "base/units.h"
#include "rules/shared/exception_text.h"
#include "rules/stalled/text.h"
#include "schema/names_threads.h"
#include "schema/names_waits.h"

enum { MOST_RELATED = 6 };

// clang-format off
static const struct {
    const char *cause, *doing, *fix;
} WORDS[MEANING_COUNT] = {
    [MEANS_UNKNOWN] = {"unknown", "is blocked",
        "look at what the line waits for; `gpuwhy report --format json` has the whole stack"},
    [MEANS_IDLE] = {"unknown", "is idle", NULL},
    [MEANS_STOPPED] = {"unknown", "is stopped by a signal", "continue it with `fg` or `kill -CONT`"},
    [MEANS_SLEEP] = {"polling", "sleeps", "shorten or remove the sleep, unless the wait is meant"},
    [MEANS_PACING] = {"polling", "sleeps in a loop, which may be waiting for something or doing light work",
        "nothing, if the loop is meant to go on; if not, find what it waits for, and give it a deadline"},
    [MEANS_POLLING] = {"polling", "sleeps in a loop, waiting for something that does not happen",
        "find why the loop's condition never changes (is whatever should meet it running?), and give the loop a deadline"},
    [MEANS_LOCK] = {"lock", "waits for a lock",
        "take locks in one order everywhere, and release them on every path; a timeout turns a hang into an error"},
    [MEANS_CHILD] = {"child", "waits for another process of the job",
        "fix what holds that process up, and give the wait a timeout"},
    [MEANS_FILE] = {"file", "waits on a file",
        "check that the filesystem answers, or that a pipe's other end is opened, written and read"},
    [MEANS_NETWORK] = {"network", "waits on a connection that is not moving",
        "check that the other end is up and reachable from this machine, and give the call a timeout"},
    [MEANS_WINDOW] = {"window", "waits for a window to be closed",
        "close the window; to run unattended, save to a file instead (plt.savefig), or set MPLBACKEND=Agg for matplotlib"},
    [MEANS_STDIN] = {"stdin", "waits for input",
        "answer or remove the prompt; run unattended jobs with `< /dev/null`, so that a prompt fails at once"},
    [MEANS_GPU_WAIT] = {"gpu-wait", "waits for GPU work that does not finish",
        "look for a loop or a spin-wait that never ends in the kernel; CUDA_LAUNCH_BLOCKING=1 stops the job at the launch at fault"},
    [MEANS_COLLECTIVE] = {"collective", "waits for other ranks in a collective",
        "make every rank reach the same collectives in the same order: look for one under `if rank == ...`, or loaders of unequal length"},
    [MEANS_DEBUGGER] = {"debugger", "is stopped in a debugger",
        "continue it, and remove the breakpoint; PYTHONBREAKPOINT=0 turns breakpoint() off"},
    [MEANS_BUSY_LOOP] = {"busy-loop", "makes no more steps",
        "nothing, if this is one long computation; if not, give the loop a limit on its turns, and look at the values that keep it going"},
};
// clang-format on

const char *stall_cause(enum meaning meaning) {
    return WORDS[meaning].cause;
}

const char *stall_doing(struct verdict *verdict, const struct waiter *wait, enum meaning meaning) {
    const struct row_activity *activity = wait->activity;
    const char *detail = activity->detail;
    if (text_is(activity->state, STATE_RUNNING) && meaning == MEANS_UNKNOWN) return "is running";
    if (meaning == MEANS_POLLING && wait->check)
        return verdict_text(verdict, "sleeps in a loop, waiting for %s", or_empty(wait->check->text));
    if (meaning == MEANS_LOCK && wait->task)
        return wait->is_join ? "awaits a future that does not finish" : "waits for another task";
    if (meaning == MEANS_SLEEP && detail)
        return verdict_text(verdict, "sleeps for %s", seconds_text(strtod(detail, NULL)).text);
    if (meaning == MEANS_GPU_WAIT && detail && text_is(activity->object, OBJECT_GPU))
        return verdict_text(verdict, "waits for the GPU; the last kernel launched is %s",
                            demangle(&verdict->arena, detail));
    if (meaning == MEANS_NETWORK && detail)
        return verdict_text(verdict, "waits on a connection to %s that is not moving", detail);
    bool is_pipe = text_is(activity->object, OBJECT_PIPE) && (meaning == MEANS_FILE || meaning == MEANS_CHILD);
    if (is_pipe && text_is(detail, "write")) return "is blocked writing to a full pipe";
    if (is_pipe && meaning == MEANS_FILE) return "waits to read from a pipe";
    if (meaning == MEANS_FILE && detail) return verdict_text(verdict, "waits on %s", detail);
    if (meaning == MEANS_LOCK && text_is(activity->object, OBJECT_FILE_LOCK) && detail)
        return verdict_text(verdict, "waits for the lock on %s", detail);
    if (meaning == MEANS_LOCK && text_is(activity->object, OBJECT_EVENT))
        return "awaits something that nothing is left to finish";
    if (meaning == MEANS_LOCK && is_at_barrier(wait)) return "waits at a barrier";
    if (meaning == MEANS_LOCK && is_shared_wait(wait)) return "waits to be woken by another process or thread";
    if (meaning == MEANS_LOCK && wait->is_for_thread) return "waits for another thread";
    return WORDS[meaning].doing;
}

static const char *fix_for(const struct waiter *wait, enum meaning meaning) {
    if (meaning != MEANS_LOCK) return WORDS[meaning].fix;
    if (is_at_barrier(wait))
        return "make every party reach the barrier equally often: look for a loop that ends sooner in one, or a path "
               "that skips it; a timeout turns a hang into an error";
    if (is_shared_wait(wait))
        return "find the process that should wake this one: it may have ended, or passed over the call that does; a "
               "timeout turns a hang into an error";
    if (wait->is_for_thread)
        return "find the thread or task that should wake this one: it may have died of an exception, or never been "
               "started or told to stop; giving up at a deadline turns a hang into an error";
    return WORDS[meaning].fix;
}

static const char *who(struct verdict *verdict, const struct waiter *wait) {
    const char *name = wait->process->row.name;
    if (wait->task && !*or_empty(wait->task->name)) return verdict_text(verdict, "a task of %s", name);
    if (wait->task) return verdict_text(verdict, "task `%s` of %s", or_empty(wait->task->name), name);
    return wait->activity->is_main ? verdict_text(verdict, "%s", name)
                                   : verdict_text(verdict, "thread %d of %s", wait->activity->thread, name);
}

static const char *sentence(struct verdict *verdict, const struct waiter *wait) {
    const struct frame *where = wait->own_code ? wait->own_code : stack_where(wait->stack);
    if (where && !where->line && !where->function) where = NULL;
    return verdict_text(verdict, "%s (pid %d) %s%s%s", who(verdict, wait), wait->process->row.pid,
                        stall_doing(verdict, wait, wait->meaning), where ? " at " : "",
                        where ? place_text(verdict, where) : "");
}

static void relate(const struct rule_context *context, struct finding *finding, const struct waiter *wait,
                   const char *label) {
    if (finding->related.count < MOST_RELATED)
        relate_stack(context, finding, wait->process->row.id, wait->activity->stack, label);
}

static void name_holdup(const struct rule_context *context, struct stall stall, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    const struct waiter *holdup = stall.holdup;
    bool is_deadlock = stall.meaning == MEANS_LOCK && holdup->meaning == MEANS_LOCK && !holdup->is_for_thread;
    const char *label = is_deadlock ? "the other side of the deadlock" : "the holdup";
    if (stall.meaning == MEANS_LOCK && !is_deadlock && stall.dead_end != DEAD_END_POOL) label = "the lock's holder";
    relate(context, finding, holdup, label);
    verdict_say(verdict, &finding->details, "%s: %s", label, sentence(verdict, holdup));
    evidence_number(finding, "holdup_pid", holdup->process->row.pid);
    evidence_text(verdict, finding, "holdup_cause", stall_cause(holdup->meaning));
    if (is_deadlock)
        finding->summary = verdict_text(verdict, "%s, and so does another thread: a deadlock", finding->summary);
    if (stall.meaning == MEANS_CHILD && holdup->own_code && holdup->meaning != MEANS_IDLE)
        finding->fix = verdict_text(verdict, "the holdup is at %s: %s", place_text(verdict, holdup->own_code),
                                    fix_for(holdup, holdup->meaning));
    if (stall.meaning == MEANS_CHILD && !holdup->own_code && holdup->meaning >= MEANS_FILE)
        finding->fix = WORDS[holdup->meaning].fix;
    if (holdup->meaning == MEANS_STOPPED)
        finding->fix = verdict_text(verdict, "continue it: `kill -CONT %d`", holdup->process->row.pid);
    if (stall.meaning == MEANS_CHILD && text_is(holdup->activity->object, OBJECT_PIPE) &&
        text_is(holdup->activity->detail, "write"))
        finding->fix = "the child is blocked on a full pipe: read its output before waiting for it (communicate(), or "
                       "get() before join())";
}

static bool is_listed(const struct finding *finding, const struct waiter *wait) {
    for (size_t i = 0; i < finding->related.count; i++)
        if (finding->related.items[i].process == wait->process->row.id &&
            frames_share_line(finding->related.items[i].where, wait->own_code))
            return true;
    return false;
}

static void name_other_waiters(const struct rule_context *context, const struct wait_snapshot *snapshot,
                               struct stall stall, struct finding *finding) {
    int behind = 0;
    EACH_WAIT(wait, snapshot) {
        if (wait == stall.waiter || wait == stall.holdup || !wait->own_code) continue;
        bool is_sibling = wait->process == stall.waiter->process;
        bool awaits_it = wait->task && stall.waiter->task && stall.waiter->task->code == wait->task->target;
        behind += is_sibling && wait->is_at_lock && wait->peer && wait->peer == stall.waiter->peer;
        if (is_listed(finding, wait) || (wait->activity->is_main && is_sibling && stall.waiter->task)) continue;
        if (is_sibling ? wait->activity->is_main || wait->meaning > MEANS_POLLING : wait->meaning == stall.meaning)
            relate(context, finding, wait,
                   verdict_text(context->verdict, "%s %s", who(context->verdict, wait),
                                awaits_it ? "awaits it" : stall_doing(context->verdict, wait, wait->meaning)));
    }
    if (behind) verdict_say(context->verdict, &finding->details, "%d more threads wait behind the same holder", behind);
    if (behind) evidence_number(finding, "threads_behind", behind);
}

static void name_the_dead(const struct rule_context *context, struct stall stall, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    const struct process *process = stall.dead_process;
    const char *who =
        process                                      ? verdict_text(verdict, "%s (pid %d)",
                               text_is(process->row.name, stall.waiter->process->row.name) ? "its worker"
                                                                                                                                : process->row.name,
                                                                    process->row.pid)
        : text_is(stall.exception->kind, EVENT_TASK) ? "a task"
                                                     : "a thread or a task";
    if (process) evidence_number(finding, "holdup_pid", process->row.pid);
    if (!stall.exception) {
        const char *how =
            process->row.signal ? verdict_text(verdict, "was killed by signal %d", process->row.signal) : "ended";
        verdict_say(verdict, &finding->details, "%s %s as the wait began, and may be what is awaited", who, how);
        if (stall.meaning == MEANS_CHILD && !stall.holdup)
            finding->fix = "find why that process ended, and give the wait a timeout";
        return;
    }
    relate_stack(context, finding, stall.exception->process, stall.exception->stack, "the holdup");
    finding->summary = verdict_text(verdict, "%s, and %s has died of %s", finding->summary, who,
                                    exception_text(verdict, stall.exception));
    finding->fix = verdict_text(
        verdict,
        "correct or catch the exception at %s, and pass a failure on to whoever waits: a dead worker never answers",
        line_text(verdict, finding->related.items[finding->related.count - 1].where));
    finding->traits |= TRAIT_AWAITS_DEAD;
    evidence_text(verdict, finding, "exception", or_empty(stall.exception->name));
}

static void name_dead_end(const struct rule_context *context, struct stall stall, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    if (stall.dead_end == DEAD_END_FORK) {
        verdict_say(verdict, &finding->details,
                    "%s was forked while another thread held that lock, and has no thread that could release it",
                    stall_sink(stall)->process->row.name);
        finding->fix = "start workers with spawn or forkserver (`multiprocessing_context=\"spawn\"` for a DataLoader), "
                       "or make the lock anew after the fork";
    }
    if (stall.dead_end == DEAD_END_POOL) {
        verdict_say(verdict, &finding->details, "every thread that could finish that future waits for a future itself");
        finding->fix =
            "a task must not wait for another of its own pool: call the function directly, or give the inner "
            "tasks a pool of their own";
    }
    if (stall.dead_end == DEAD_END_OWNER) {
        verdict_say(verdict, &finding->details, "the thread that holds the lock has ended");
        finding->fix = "release the lock on every path of the threads that take it, early returns too";
    }
    if (stall.dead_end == DEAD_END_NO_WAKER)
        verdict_say(verdict, &finding->details, "no thread or task that still runs can get at what it waits on");
}

static void name_channel_deadlock(struct verdict *verdict, struct finding *finding) {
    verdict_say(verdict, &finding->details, "all that can get at its pipe or semaphore wait on one too");
    finding->fix = "each side waits for the other: answer every request and release what was taken, on every path; a "
                   "timeout turns a hang into an error";
}

static void name_checks(const struct rule_context *context, const struct wait_snapshot *snapshot,
                        const struct waiter *wait, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    const struct row_event *check = is_pausing(wait) || wait->meaning == MEANS_CHILD ? wait->check : NULL;
    const struct process *command = repeated_command(snapshot, wait->process);
    if (command)
        verdict_say(verdict, &finding->details, "it runs `%.200s` again and again, and that fails",
                    command->row.command);
    if (!check || command) return;
    const char *answer =
        check->code > 0 && check->code < INT16_MAX ? verdict_text(verdict, ": %s", strerror((int)check->code)) : "";
    verdict_say(verdict, &finding->details, "it has checked %s at least %s times, and done nothing new%s",
                or_empty(check->text), count_text((double)check->bytes).text, answer);
    evidence_text(verdict, finding, "checked", or_empty(check->text));
}

static void describe_busy_loop(const struct rule_context *context, struct stall stall, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    const struct waiter *spinner = stall.holdup ? stall.holdup : stall.waiter;
    finding->summary =
        verdict_text(verdict, "%s, and %s keeps a core busy within a few lines, at %s", finding->summary,
                     stall.holdup ? who(verdict, spinner) : "it", place_text(verdict, spinner->own_code));
    finding->traits |= TRAIT_DOUBTFUL;
    evidence_number(finding, "may_be_working", 1);
    if (stall.holdup) relate(context, finding, spinner, "the holdup");
    if (stall.holdup) evidence_number(finding, "holdup_pid", spinner->process->row.pid);
}

static void explain_refusal(const struct rule_context *context, const struct waiter *waiter, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    const struct row_process *process = &waiter->process->row;
    const char *toolkit = model_fact(context->model, process->id, FACT_WINDOW_TOOLKIT);
    if (toolkit)
        verdict_say(verdict, &finding->details, "it has loaded the window toolkit %s, so it may be showing a window",
                    toolkit);
    if (toolkit) evidence_text(verdict, finding, "toolkit", toolkit);
    verdict_say(verdict, &finding->notes,
                "the kernel does not let gpuwhy read its stack, so this is judged from /proc alone");
    finding->fix = verdict_text(
        verdict, "to get the line, run `sudo gpuwhy attach %d --duration 5`, or start the job under `gpuwhy run`",
        process->pid);
}

static void add_evidence(const struct rule_context *context, const struct wait_snapshot *snapshot,
                         const struct waiter *waiter, double seconds, bool is_partial, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    double held = job_gpu_bytes(snapshot->model, (snapshot->period.from + snapshot->period.to) / 2);
    evidence_number(finding, "seconds", seconds);
    evidence_number(finding, "gpu_bytes_held", held);
    const char *call = waiter ? waiter->activity->call : NULL;
    verdict_say(verdict, &finding->details, "no progress for %s%s", seconds_text(seconds).text,
                is_partial ? ", though other parts of the job still stir"
                           : ": no launches, CPU work, data moved or memory growth");
    if (call && !waiter->task && !text_is(waiter->activity->state, STATE_STOPPED)) {
        bool is_spinning = text_is(waiter->activity->state, STATE_RUNNING);
        verdict_say(verdict, &finding->details, "the thread is %s in %s", is_spinning ? "spinning" : "asleep", call);
        evidence_text(verdict, finding, "call", call);
    }
    if (waiter && waiter->activity->object) evidence_text(verdict, finding, "object", waiter->activity->object);
    if (waiter && waiter->activity->detail) {
        bool is_kernel = text_is(waiter->activity->object, OBJECT_GPU);
        const char *detail = waiter->activity->detail;
        evidence_text(verdict, finding, is_kernel ? "kernel" : "detail",
                      is_kernel ? demangle(&verdict->arena, detail) : detail);
    }
    double asleep = waiter ? model_fact_number(snapshot->model, waiter->process->row.id, FACT_MAIN_ASLEEP) : NAN;
    if (asleep >= 1 && snapshot->period.from < 1) {
        verdict_say(verdict, &finding->details, "its main thread had been asleep for %s when gpuwhy attached",
                    seconds_text(asleep).text);
        evidence_number(finding, "asleep_seconds", asleep);
    }
    if (held > 0) verdict_say(verdict, &finding->details, "it holds %s of GPU memory meanwhile", bytes_text(held).text);
}

void describe_stall(const struct rule_context *context, const struct wait_snapshot *snapshot, struct stall stall,
                    double seconds, bool is_partial, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    const struct waiter *waiter = stall.waiter;
    finding->fix = WORDS[stall.meaning].fix;
    add_evidence(context, snapshot, waiter, seconds, is_partial, finding);
    if (!waiter) {
        finding->summary = "the job makes no progress, and none of its threads could be read";
        return;
    }
    finding->location = locate(context, waiter->process->row.id, waiter->activity->stack, NO_DEVICE);
    finding->summary =
        verdict_text(verdict, "%s %s", who(verdict, waiter), stall_doing(verdict, waiter, stall.meaning));
    if (stall.meaning == MEANS_BUSY_LOOP) {
        describe_busy_loop(context, stall, finding);
        return;
    }
    finding->fix = fix_for(waiter, stall.meaning);
    if (stall.holdup == waiter) {
        finding->summary = verdict_text(verdict, "%s that it already holds: a deadlock", finding->summary);
        finding->fix = "release the lock on every path, early returns too, or make it recursive";
    } else if (stall.holdup) {
        name_holdup(context, stall, finding);
    }
    if (stall.dead_process || stall.exception) name_the_dead(context, stall, finding);
    name_dead_end(context, stall, finding);
    if (!stall.dead_process && !is_at_barrier(stall_sink(stall)) && is_in_channel_deadlock(snapshot, waiter))
        name_channel_deadlock(verdict, finding);
    name_checks(context, snapshot, stall_sink(stall), finding);
    name_other_waiters(context, snapshot, stall, finding);
    const struct waiter *worker = possible_worker(snapshot, stall);
    if (worker) finding->traits |= TRAIT_DOUBTFUL;
    if (worker) evidence_number(finding, "may_be_working", 1);
    if (worker && worker != waiter && worker != stall.holdup)
        verdict_say(verdict, &finding->notes, "the job may be getting on, as %s",
                    is_pending_timer(worker) ? "a timer has yet to fire" : sentence(verdict, worker));
    if (stall.meaning == MEANS_GPU_WAIT)
        verdict_say(verdict, &finding->notes,
                    "a kernel that hangs shows as 100%% GPU use, and the thread that waits keeps a core busy");
    if (model_fact(snapshot->model, waiter->process->row.id, FACT_STACKS_REFUSED))
        explain_refusal(context, waiter, finding);
}
