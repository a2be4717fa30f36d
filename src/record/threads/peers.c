#include <math.h>

#include "base/file.h"
#include "base/strings.h"
#include "record/threads/state.h"
#include "schema/names_threads.h"

static bool is_fresh(const struct threads *threads, double read_at) {
    const double longest_life = 2;
    return threads->recorder->now - read_at < fmin(longest_life, threads->recorder->stall_after / 8);
}

const end_list *ends_of(const struct threads *threads, struct watched_process *process) {
    if (!is_fresh(threads, process->ends_at)) {
        process->ends.count = 0;
        process->ends_at = threads->recorder->now;
        process_ends(process->member->row.pid, &process->ends);
    }
    return &process->ends;
}

// Of `socket`, or else of the other end of the pipe that is waited for.
// Forks share descriptors, so the youngest holder is the likeliest to be using it.
static int holder_of(const struct threads *threads, const struct watched_process *waiter,
                     const struct thread_wait *wait, const struct socket_facts *socket) {
    uint64_t inode = socket ? socket->inode : wait->pipe;
    for (size_t i = threads->recorder->members.count; i-- > 0;) {
        struct watched_process *process = watched(threads->recorder->members.items[i]);
        if (!process || process == waiter) continue;
        const end_list *ends = ends_of(threads, process);
        for (const struct open_end *end = ends->items; end && end < ends->items + ends->count; end++)
            if (end->inode == inode && end->is_socket == (socket != NULL) &&
                (socket || is_open_for(process->member->row.pid, end->descriptor, !wait->writes)))
                return process->member->row.pid;
    }
    return 0;
}

static const socket_list *sockets_of(struct threads *threads, const struct watched_process *process) {
    if (!is_fresh(threads, threads->sockets_at)) {
        threads->sockets_at = threads->recorder->now;
        sockets_seen_by(process->member->row.pid, &threads->sockets);
    }
    return &threads->sockets;
}

static void name_listener(const struct socket_facts *socket, struct observation *seen) {
    seen->object = OBJECT_LISTENER;
    seen->wait.peer = 0;
    seen->wait.detail[0] = '\0';
    if (!socket->is_local) endpoint_text(socket->here, seen->wait.detail, sizeof seen->wait.detail);
}

static void find_socket(struct threads *threads, const struct watched_process *process, struct observation *seen) {
    struct thread_wait *wait = &seen->wait;
    const socket_list *sockets = sockets_of(threads, process);
    for (size_t i = 0; i < wait->socket_count; i++) {
        const struct socket_facts *socket = socket_by_inode(sockets, wait->sockets[i]);
        if (!socket) continue;
        if (socket->is_listening || !socket->there.port) { // a UDP server's socket has no other end
            name_listener(socket, seen);
            return;
        }
        if (wait->kind != WAIT_SOCKET) continue;
        seen->object = OBJECT_NETWORK;
        endpoint_text(socket->there, wait->detail, sizeof wait->detail);
        const struct socket_facts *other = socket_other_end(sockets, socket);
        wait->peer = other ? holder_of(threads, process, wait, other) : 0;
    }
}

// Where the call's arguments are kept from us, a process that listens is taken to wait for clients.
static void guess_listener(struct threads *threads, struct watched_process *process, struct observation *seen) {
    const end_list *ends = ends_of(threads, process);
    for (size_t i = 0; i < ends->count; i++) {
        const struct socket_facts *socket =
            ends->items[i].is_socket ? socket_by_inode(sockets_of(threads, process), ends->items[i].inode) : NULL;
        if (socket && socket->is_listening) name_listener(socket, seen);
    }
}

void find_peer(struct threads *threads, struct watched_process *process, struct observation *seen) {
    struct thread_wait *wait = &seen->wait;
    if (wait->socket_count) find_socket(threads, process, seen);
    if ((process->is_refused || !wait->stack_pointer) && !wait->socket_count &&
        (wait->kind == WAIT_EVENT || wait->kind == WAIT_UNKNOWN))
        guess_listener(threads, process, seen);
    if (wait->pipe && !text_is(seen->object, OBJECT_LISTENER)) wait->peer = holder_of(threads, process, wait, NULL);
}

bool may_find_peer_later(const struct threads *threads, const struct watched_thread *thread) {
    const struct observation *seen = &thread->seen;
    return seen->wait.socket_count && !seen->wait.peer && !text_is(seen->object, OBJECT_LISTENER) &&
           is_fresh(threads, thread->woke_at);
}

void find_toolkit(struct threads *threads, struct watched_process *process) {
    enum { LARGEST_MAPS = 4 << 20 };
    static const struct {
        const char *library, *name;
    } TOOLKITS[] = {{"/libtk", "Tk"},      {"/libtcl9tk", "Tk"}, {"/libQt5Gui", "Qt"},
                    {"/libQt6Gui", "Qt"},  {"/libgtk-", "GTK"},  {"/libwx_gtk", "wx"},
                    {"/libglfw", "GLFW"},  {"/libSDL", "SDL"},   {"/libwayland-client", "Wayland"},
                    {"/libX11.so", "X11"}, {"/libxcb.so", "X11"}};
    if (process->is_toolkit_known) return;
    process->is_toolkit_known = true;
    struct buffer maps = {0};
    file_read(&maps, LARGEST_MAPS, "/proc/%d/maps", process->member->row.pid);
    for (size_t i = 0; i < COUNT_OF(TOOLKITS); i++)
        if (text_has(maps.data, TOOLKITS[i].library)) {
            record_fact(threads->recorder, process->member->row.id, FACT_WINDOW_TOOLKIT, "%s", TOOLKITS[i].name);
            break;
        }
    buffer_free(&maps);
}
