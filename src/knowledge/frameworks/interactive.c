// What is there for a person: window toolkits, debuggers, prompts, notebooks and progress bars.
#include "knowledge/frameworks.h"

const struct frame_pattern INTERACTIVE_FRAMES[] = {
    {"/tkinter/", "mainloop", TAG(WINDOW)},
    {"/tkinter/", "wait_*", TAG(WINDOW)},
    {"/tkinter/", "show", TAG(WINDOW)},
    {"/matplotlib/pyplot.py", "show", TAG(WINDOW)},
    {"/matplotlib/", "blocking_input_loop", TAG(WINDOW)},
    {"/pyglet/app/", "run", TAG(WINDOW)},
    {"/pyvista/", "show", TAG(WINDOW)},
    {"/mujoco/viewer.py", "launch", TAG(WINDOW)},
    {NULL, "Tcl_DoOneEvent", TAG(WINDOW)},
    {NULL, "QEventLoop::exec", TAG(WINDOW)},
    {NULL, "gtk_main", TAG(WINDOW)},
    {NULL, "g_application_run", TAG(WINDOW)},
    {NULL, "XNextEvent", TAG(WINDOW)},
    {NULL, "xcb_wait_for_event", TAG(WINDOW)},
    {NULL, "glfwWaitEvents", TAG(WINDOW)},
    {NULL, "SDL_WaitEvent*", TAG(WINDOW)},
    {NULL, "glutMainLoop", TAG(WINDOW)},
    {NULL, "cv::waitKey*", TAG(WINDOW)},
    {NULL, "cvWaitKey", TAG(WINDOW)},

    {"/pudb/", "interaction", TAG(DEBUGGER)},
    {"pydevd", "do_wait_suspend", TAG(DEBUGGER)},
    {"/debugpy/", "wait_for_client", TAG(DEBUGGER)},
    {"/IPython/terminal/", "prompt_for_code", TAG(PROMPT)},
    {"/ipykernel/kernelapp.py", "start", TAG(NOTEBOOK)},
    {"/IPython/core/interactiveshell.py", "run_code", TAG(RUNS_CELL)},

    {"/tqdm/", "refresh", TAG(LOGS)},
    {"/matplotlib/", "savefig", TAG(SAVES)},
    {"/tqdm/", NULL, TAG(PROGRESS_BAR)},
    {"/rich/progress.py", NULL, TAG(PROGRESS_BAR)},
    {0},
};

const char *const CELL_NUMBERS[] = {"__main__", "get_ipython", "__self__", "compile", "_filename_map", NULL};
const char *const CELL_HISTORY[] = {"__main__", "_ih", NULL};

const struct known_class INTERACTIVE_CLASSES[] = {{0}};

const struct holder_advice INTERACTIVE_ADVICE[] = {
    {.path = "*Gcf.figs", .fix = "call `plt.close(figure)` after saving each: pyplot keeps every open figure in `{}`"},
    {.path = "Out",
     .fix = "end such cells with `;`, as the notebook keeps every cell's result in `{}`; `%reset -f out` frees all but "
            "the last three"},
    {0},
};
