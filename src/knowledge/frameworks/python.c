// Python's interpreter and standard library.
#include "knowledge/frameworks.h"

const struct frame_pattern PYTHON_FRAMES[] = {
    {"<frozen importlib", NULL, TAG(IMPORT)},
    {"python*", NULL, TAG(PLUMBING)},
    {"libpython*", NULL, TAG(PLUMBING)},
    {"*python*", NULL, TAG(NATIVE_BINDING)},
    {"_ctypes.*", NULL, TAG(FOREIGN_CALL) | TAG(PASSES_ON) | TAG(NATIVE_BINDING)},
    {"/ctypes/", NULL, TAG(PYTHON_BINDING)},

    {"/threading.py", NULL, TAG(THREADING)},
    {"/threading.py", "run", TAG(THREAD_START)},
    {"/threading.py", "join", TAG(JOIN)},
    {"/threading.py", "_shutdown", TAG(JOIN)},
    {"/threading.py", "wait", TAG(HANDOVER)},
    {"/queue.py", NULL, TAG(HANDOVER)},
    {"/queue.py", "get", TAG(QUEUE)},
    {"/concurrent/futures/", NULL, TAG(JOIN)},
    {"/concurrent/futures/_base.py", NULL, TAG(QUEUE)},
    {"/concurrent/futures/process.py", NULL, TAG(CHILD_WAIT)},
    {"/asyncio/base_events.py", "_run_once", TAG(EVENT_LOOP)},

    {"/subprocess.py", NULL, TAG(CHILD_WAIT)},
    {"/multiprocessing/process.py", "_bootstrap", TAG(WORKER_START)},
    {"/multiprocessing/pool.py", NULL, TAG(CHILD_WAIT) | TAG(QUEUE)},
    {"/multiprocessing/queues.py", NULL, TAG(CHILD_WAIT)},
    {"/multiprocessing/queues.py", "get", TAG(QUEUE) | TAG(NEXT_TASK)},
    {"/multiprocessing/queues.py", "_finalize_join", TAG(QUEUE_FLUSH)},
    {"/multiprocessing/connection.py", NULL, TAG(CHILD_WAIT)},
    {"/multiprocessing/connection.py", "recv", TAG(QUEUE)},
    {"/multiprocessing/popen_fork.py", "wait", TAG(CHILD_WAIT)},
    {"/multiprocessing/synchronize.py", "__enter__", TAG(LOCK)},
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
