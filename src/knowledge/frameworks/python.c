// Python's interpreter and standard library.
#include "knowledge/frameworks.h"
#include "knowledge/waits.h"

const struct frame_pattern PYTHON_FRAMES[] = {
    {"<frozen importlib", NULL, TAG(IMPORT)},
    {"python*", NULL, TAG(PLUMBING)},
    {"libpython*", NULL, TAG(PLUMBING)},
    {"*python*", NULL, TAG(NATIVE_BINDING)},
    {"_ctypes.*", NULL, TAG(FOREIGN_CALL) | TAG(PASSES_ON) | TAG(NATIVE_BINDING)},
    {"/ctypes/", NULL, TAG(PYTHON_BINDING)},

    {"/threading.py", NULL, TAG(THREADING)},
    {"/threading.py", "run", TAG(THREAD_START)},
    {"/threading.py", "invoke_excepthook", TAG(REPORTS_THREAD_DEATH)},
    {"/threading.py", "join", TAG(JOIN)},
    {"/threading.py", "_shutdown", TAG(JOIN)},
    {"/threading.py", "wait", TAG(HANDOVER)},
    {"/threading.py", "wait_for", TAG(HANDOVER)},
    {"/threading.py", "_wait", TAG(HANDOVER) | TAG(BARRIER)},
    {"/queue.py", NULL, TAG(HANDOVER)},
    {"/queue.py", "get", TAG(QUEUE)},
    {"/concurrent/futures/", NULL, TAG(JOIN)},
    {"/concurrent/futures/_base.py", NULL, TAG(QUEUE)},
    {"/concurrent/futures/_base.py", "as_completed", TAG(AWAITS_FUTURES)},
    {"/concurrent/futures/_base.py", "wait", TAG(AWAITS_FUTURES)},
    {"/concurrent/futures/process.py", NULL, TAG(CHILD_WAIT)},
    {"/asyncio/base_events.py", "_run_once", TAG(EVENT_LOOP)},
    {"/asyncio/base_events.py", "run_until_complete", TAG(RUNS_TASK)},
    {"/asyncio/runners.py", "run", TAG(RUNS_TASK)},
    {"/asyncio/base_events.py", "default_exception_handler", TAG(REPORTS_THREAD_DEATH)},
    {"/asyncio/tasks.py", "sleep", TAG(SLEEP)},
    {"/asyncio/threads.py", NULL, TAG(JOIN)},
    {"/asyncio/locks.py", NULL, TAG(HANDOVER)},
    {"/asyncio/queues.py", NULL, TAG(HANDOVER)},
    {"/asyncio/subprocess.py", NULL, TAG(CHILD_WAIT)},

    {"/logging/__init__.py", NULL, TAG(LOGS)},
    {"/traceback.py", NULL, TAG(PRINTS_TRACEBACK)},

    {"/subprocess.py", NULL, TAG(CHILD_WAIT)},
    {"/multiprocessing/process.py", "_bootstrap", TAG(WORKER_START) | TAG(LAST_HANDLER)},
    {"/multiprocessing/pool.py", NULL, TAG(CHILD_WAIT) | TAG(QUEUE)},
    {"/multiprocessing/queues.py", NULL, TAG(CHILD_WAIT)},
    {"/multiprocessing/queues.py", "get", TAG(QUEUE) | TAG(NEXT_TASK)},
    {"/multiprocessing/queues.py", "_finalize_join", TAG(QUEUE_FLUSH)},
    {"/multiprocessing/connection.py", NULL, TAG(CHILD_WAIT)},
    {"/multiprocessing/connection.py", "recv", TAG(QUEUE) | TAG(NEXT_TASK)},
    {"/multiprocessing/popen_fork.py", "wait", TAG(CHILD_WAIT)},
    {"/multiprocessing/synchronize.py", "__enter__", TAG(LOCK)},
    {"/multiprocessing/synchronize.py", "wait*", TAG(SHARED_WAIT)},
    {"/multiprocessing/resource_sharer.py", "_serve", TAG(PRIVATE_LISTENER)},

    {"/pdb.py", "interaction", TAG(DEBUGGER)},
    {"/pdb.py", "_cmdloop", TAG(DEBUGGER)},
    {"/code.py", "interact", TAG(PROMPT)},
    {"/_pyrepl/", "readline", TAG(PROMPT)},
    {NULL, "PyOS_Readline", TAG(READS_LINE)},
    {NULL, "PyRun_Interactive*", TAG(READS_LINE)},
    {NULL, "_PyRun_Interactive*", TAG(READS_LINE)},
    {0},
};

const struct error_pattern PYTHON_ERRORS[] = {
    {"KeyboardInterrupt", NULL, ERROR_INTERRUPT},
    {"BrokenPipeError", NULL, ERROR_LOST_PEER},
    {"Connection*Error", NULL, ERROR_LOST_PEER},
    {"EOFError", "", ERROR_LOST_PEER},
    {"TimeoutError", NULL, ERROR_LOST_PEER},
    {"Empty", NULL, ERROR_LOST_PEER},
    {"Broken*Pool", NULL, ERROR_LOST_PEER},
    {"BrokenBarrierError", NULL, ERROR_LOST_PEER},
    {"CalledProcessError", NULL, ERROR_LOST_PEER},
    {"TerminatedWorkerError", NULL, ERROR_LOST_PEER},
    {NULL, "*Fatal Python error: *", ERROR_LAST_WORDS},
    {0},
};

const char *const LOCK_CLASSES[] = {"_thread.lock", "_thread.RLock", NULL};
const char *const TASK_CLASSES[] = {"_asyncio.Task", "asyncio.tasks.Task", NULL};
const char *const FUTURE_CLASSES[] = {"_asyncio.Future", "asyncio.futures.Future", "concurrent.futures._base.Future",
                                      NULL};
const char *const NATIVE_QUEUE_CLASSES[] = {"_queue.SimpleQueue", NULL};
const char *const SEMAPHORE_CLASSES[] = {"_multiprocessing.SemLock", NULL};
const char *const CONNECTION_CLASSES[] = {"multiprocessing.connection.Connection", NULL};
const char DESCRIPTOR_ATTRIBUTE[] = "_handle";
const char *const FLAG_CLASSES[] = {"threading.Event", "asyncio.locks.Event", "threading.Condition", NULL};
const char *const AWAITED_TASKS[] = {"_children", "_tasks", "fs", "fut", NULL};
const char *const MAIN_TASK_VARIABLES[] = {"future", "task", NULL};
const char *const TASK_REGISTRIES[] = {"_all_tasks", "_scheduled_tasks", NULL};
const char TASKS_MODULE[] = "asyncio.tasks", WEAK_SET_ATTRIBUTE[] = "data";
const char THREAD_ID_ATTRIBUTE[] = "_native_id", THREAD_NAME_ATTRIBUTE[] = "_name";
const char LOCK_RELEASE[] = "__exit__", CANCELLED_CLASS[] = "*.CancelledError";

const char *const CACHED_LINES[] = {"linecache", "cache", NULL};

const struct known_class PYTHON_CLASSES[] = {
    {"list", .kind = CLASS_LIST},
    {"tuple", .kind = CLASS_TUPLE},
    {"dict", .kind = CLASS_DICT},
    {"frozendict", .kind = CLASS_DICT},
    {"set", .kind = CLASS_SET},
    {"frozenset", .kind = CLASS_SET},
    {"collections.deque", .kind = CLASS_DEQUE, .limit_name = "maxlen"},
    {"functools._lru_cache_wrapper", .kind = CLASS_LRU_CACHE, .limit_name = "maxsize"},
    {"queue.Queue", .limit = "maxsize", .stored = "queue", .limit_name = "maxsize"},
    {"asyncio.queues.Queue", .limit = "_maxsize", .stored = "_queue", .limit_name = "maxsize"},
    {"cachetools.Cache", .limit = "_Cache__maxsize", .stored = "_Cache__data", .level = "_Cache__currsize",
     .limit_name = "maxsize"},

    {"int", .kind = CLASS_INTEGER},
    {"str", CLASS_TEXT, .plural = "strings"},
    {"bytes", CLASS_BYTES, .plural = "byte strings"},
    {"bytearray", CLASS_BYTE_ARRAY, .plural = "byte arrays"},
    {"_io.FileIO", CLASS_DESCRIPTOR, .plural = "open files"},
    {"_socket.socket", CLASS_DESCRIPTOR, .plural = "open sockets"},

    {"function", .kind = CLASS_FUNCTION},
    {"cell", .kind = CLASS_CELL},
    {"type", .kind = CLASS_TYPE},
    {"module", .kind = CLASS_MODULE},
    {"frame", .kind = CLASS_FRAME},
    {"generator", .kind = CLASS_GENERATOR},
    {"coroutine", .kind = CLASS_GENERATOR},
    {"async_generator", .kind = CLASS_GENERATOR},
    {"BaseException", .kind = CLASS_EXCEPTION},
    {"traceback", .kind = CLASS_TRACEBACK},

    {"float", .kind = CLASS_LEAF},
    {"code", .kind = CLASS_LEAF},
    {"getset_descriptor", .kind = CLASS_LEAF},
    {"member_descriptor", .kind = CLASS_LEAF},
    {"method_descriptor", .kind = CLASS_LEAF},
    {"wrapper_descriptor", .kind = CLASS_LEAF},
    {"weakref", .kind = CLASS_LEAF},
    {"weak*proxy", .kind = CLASS_LEAF},
    {"weakref.*Type", .kind = CLASS_LEAF},
    {0},
};

const struct holder_advice PYTHON_ADVICE[] = {
    {.form = FORM_GARBAGE,
     .fix = "break the reference cycle through `{}`, for example with `weakref.ref`, so that each is freed at once; or "
            "call `gc.collect()` every few steps"},
    {.form = FORM_EXCEPTIONS,
     .fix = "store `str(error)` or `traceback.format_exc()` in `{}`, not the exception: its traceback keeps every "
            "variable of the failed call"},
    {"functools._lru_cache_wrapper", .fix = "decorate `{owner}` with `lru_cache(maxsize=N)` for a small N, or call "
                                            "`{owner}.cache_clear()`: the cache keeps each call's result and "
                                            "arguments, a method's `self` among them"},
    {"queue.Queue", .fix = "give `{owner}` a `maxsize`, so that `put()` waits for the consumer"},
    {"asyncio.queues.Queue", .fix = "give `{owner}` a `maxsize`, so that `put()` waits for the consumer"},
    {.item = "concurrent.futures._base.Future",
     .fix = "remove each future from `{}` once its result has been read: it keeps that result"},
    {.path = "*finalize._registry",
     .fix = "give `weakref.finalize` a function and arguments that do not refer to the object: a bound method keeps it "
            "in `{}` for ever"},
    {.path = "*.__defaults__*",
     .fix = "default that argument to `None`: a default is made once, so `{}` lasts from call to call"},
    {"logging.Logger", "*.handlers",
     .fix = "call `{owner}.addHandler()` once, or `removeHandler()` and `close()` each handler after its use"},
    {.contents = "open *", .fix = "close each item of `{}` when it has been used, or open it in a `with`"},
    {0},
};
