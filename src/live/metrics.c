#include "live/metrics.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netdb.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/strings.h"
#include "base/thread.h"
#include "report/prometheus.h"

// Clients use the supervisor's descriptors and memory, so they get few of both.
enum { MOST_CLIENTS = 64, IDLE_SECONDS = 5, CLIENT_BYTES = 16 << 10, LAST_PORT = 65535 };

struct metrics {
    _Atomic(struct evbuffer *) fresh; // a page that the server has not taken yet
    int stop;                         // an eventfd
    pthread_t thread;
    bool is_serving;
    // While the server's thread runs, the rest is its alone.
    struct event_base *base;
    struct event *stopping;
    struct evhttp *http;
    struct evconnlistener *listener;
    struct evbuffer *page;
    struct bufferevent *clients[MOST_CLIENTS];
    size_t client_count;
};

static int listen_at(const struct addrinfo *place) {
    int descriptor = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), on = 1;
    if (descriptor < 0) return -1;
    setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(descriptor, place->ai_addr, place->ai_addrlen) == 0 && listen(descriptor, MOST_CLIENTS) == 0)
        return descriptor;
    int number = errno;
    close(descriptor);
    errno = number;
    return -1;
}

static bool is_port(const char *text) {
    long port = strtol(text, NULL, 10);
    return strspn(text, "0123456789") == strlen(text) && port > 0 && port <= LAST_PORT;
}

static char *host_of(const char *address, const char *colon) {
    int length = colon ? (int)(colon - address) : 0;
    if (length > 2 && address[0] == '[' && address[length - 1] == ']') return xprintf("%.*s", length - 2, address + 1);
    return length ? xprintf("%.*s", length, address) : xstrdup("127.0.0.1");
}

static int open_socket(const char *address, struct error *error) {
    const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
    if (!is_port(port)) {
        fail(error, "--metrics takes [HOST:]PORT with a port from 1 to %d, not '%s'", LAST_PORT, address);
        return -1;
    }
    char *host = host_of(address, colon);
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *places = NULL;
    int result = getaddrinfo(host, port, &wanted, &places), descriptor = -1;
    for (const struct addrinfo *place = places; place && descriptor < 0; place = place->ai_next)
        descriptor = listen_at(place);
    if (descriptor < 0)
        fail(error, "cannot serve metrics on %s port %s: %s", host, port,
             result ? gai_strerror(result) : strerror(errno));
    if (places) freeaddrinfo(places);
    free(host);
    return descriptor;
}

static void reply(struct evhttp_request *request, int status, const char *type) {
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    struct evbuffer *body = evhttp_request_get_output_buffer(request);
    struct bufferevent *client = evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
    char length[24];
    snprintf(length, sizeof length, "%zu", evbuffer_get_length(body));
    evhttp_add_header(headers, "Content-Length", length);
    evhttp_add_header(headers, "Content-Type", type);
    evhttp_add_header(headers, "Connection", "close");
    if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD) evbuffer_drain(body, evbuffer_get_length(body));
    evhttp_send_reply(request, status, NULL, NULL);
    bufferevent_disable(client, EV_READ); // a client that has closed its sending side still wants the answer
}

static void refuse(struct evhttp_request *request, int status) {
    evbuffer_add_printf(evhttp_request_get_output_buffer(request), "gpuwhy answers GET /metrics\n");
    evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", "GET, HEAD");
    reply(request, status, "text/plain");
}

static void send_page(struct metrics *metrics, struct evhttp_request *request) {
    struct evbuffer *fresh = atomic_exchange(&metrics->fresh, NULL);
    if (fresh && metrics->page) evbuffer_free(metrics->page);
    if (fresh) metrics->page = fresh;
    // Clients share the page, which lives until the last of them has read it.
    if (metrics->page && evbuffer_add_buffer_reference(evhttp_request_get_output_buffer(request), metrics->page) == 0)
        reply(request, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8");
    else
        evhttp_send_error(request, HTTP_SERVUNAVAIL, NULL);
}

static void answer(struct evhttp_request *request, void *metrics) {
    enum evhttp_cmd_type method = evhttp_request_get_command(request);
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    if (method != EVHTTP_REQ_GET && method != EVHTTP_REQ_HEAD)
        refuse(request, HTTP_BADMETHOD);
    else if (!text_is(path, "/metrics") && !text_is(path, "/"))
        refuse(request, HTTP_NOTFOUND);
    else
        send_page(metrics, request);
}

// libevent 2.1 does not limit its clients, so each is held here until tend_clients sees that it is done.
static struct bufferevent *admit(struct event_base *base, void *context) {
    struct metrics *metrics = context;
    struct bufferevent *client = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    if (!client) return NULL;
    bufferevent_incref(client);
    metrics->clients[metrics->client_count++] = client;
    if (metrics->client_count == MOST_CLIENTS) evconnlistener_disable(metrics->listener);
    return client;
}

// Freeing a connection clears its callbacks at once, whoever else holds it.
static bool is_done(struct bufferevent *client) {
    bufferevent_event_cb on_event;
    bufferevent_getcb(client, NULL, NULL, &on_event, NULL);
    return !on_event;
}

static void tend_clients(struct metrics *metrics) {
    for (size_t i = metrics->client_count; i-- > 0;) {
        struct bufferevent *client = metrics->clients[i];
        // The library's limits on headers and bodies leave out the line that gives a chunk's size.
        if (evbuffer_get_length(bufferevent_get_input(client)) > CLIENT_BYTES)
            bufferevent_trigger_event(client, BEV_EVENT_READING | BEV_EVENT_ERROR, 0);
        if (!is_done(client)) continue;
        bufferevent_decref(client);
        if (metrics->client_count == MOST_CLIENTS) evconnlistener_enable(metrics->listener);
        metrics->clients[i] = metrics->clients[--metrics->client_count];
    }
}

// With no descriptor to spare the client stays in the queue, and trying again at once would spin.
static void pause_after_failed_accept(struct evconnlistener *listener, void *context) {
    (void)listener, (void)context;
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
}

static void stop_serving(evutil_socket_t descriptor, short events, void *base) {
    (void)descriptor, (void)events;
    event_base_loopbreak(base);
}

// Standard error is the job's, and no client may write to it.
static void log_nothing(int severity, const char *message) {
    (void)severity, (void)message;
}

static void *serve(void *context) {
    struct metrics *metrics = context;
    while (event_base_loop(metrics->base, EVLOOP_ONCE) == 0 && !event_base_got_break(metrics->base))
        tend_clients(metrics);
    return NULL;
}

// Takes the listening socket, even when it fails.
static bool make_server(struct metrics *metrics, int descriptor) {
    event_set_log_callback(log_nothing);
    metrics->base = event_base_new();
    metrics->http = metrics->base ? evhttp_new(metrics->base) : NULL;
    if (metrics->http)
        metrics->listener =
            evconnlistener_new(metrics->base, NULL, NULL, LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_CLOSE_ON_FREE, 0, descriptor);
    if (!metrics->listener) {
        close(descriptor);
        return false;
    }
    if (!evhttp_bind_listener(metrics->http, metrics->listener)) {
        evconnlistener_free(metrics->listener);
        return false;
    }
    evconnlistener_set_error_cb(metrics->listener, pause_after_failed_accept);
    evhttp_set_timeout(metrics->http, IDLE_SECONDS);
    evhttp_set_max_headers_size(metrics->http, CLIENT_BYTES);
    evhttp_set_max_body_size(metrics->http, CLIENT_BYTES);
    evhttp_set_allowed_methods(metrics->http, UINT16_MAX); // so that answer can say which are allowed
    evhttp_set_bevcb(metrics->http, admit, metrics);
    evhttp_set_gencb(metrics->http, answer, metrics);
    metrics->stopping = event_new(metrics->base, metrics->stop, EV_READ, stop_serving, metrics->base);
    return metrics->stop >= 0 && metrics->stopping && event_add(metrics->stopping, NULL) == 0;
}

struct metrics *metrics_open(const char *address, struct error *error) {
    int descriptor = open_socket(address, error);
    if (descriptor < 0) return NULL;
    struct metrics *metrics = xcalloc(1, sizeof *metrics);
    metrics->stop = eventfd(0, EFD_CLOEXEC);
    struct model *nothing_yet = model_new();
    metrics_publish(metrics, nothing_yet, NULL);
    model_free(nothing_yet);

    // Only this thread writes to clients, and it blocks every signal, so one that has left causes no SIGPIPE.
    metrics->is_serving = make_server(metrics, descriptor) && thread_start(&metrics->thread, serve, metrics) == 0;
    if (metrics->is_serving) return metrics;
    fail(error, "cannot serve metrics on %s: the HTTP server did not start", address);
    metrics_close(metrics);
    return NULL;
}

void metrics_publish(struct metrics *metrics, const struct model *model, const struct verdict *verdict) {
    if (!metrics) return;
    struct buffer text = {0};
    report_prometheus(&text, model, verdict ? verdict : &(struct verdict){0});
    struct evbuffer *page = evbuffer_new();
    if (page && evbuffer_add(page, buffer_text(&text), text.length) == 0) page = atomic_exchange(&metrics->fresh, page);
    if (page) evbuffer_free(page);
    buffer_free(&text);
}

void metrics_close(struct metrics *metrics) {
    if (!metrics) return;
    if (metrics->is_serving) {
        eventfd_write(metrics->stop, 1);
        pthread_join(metrics->thread, NULL);
    }
    if (metrics->http) evhttp_free(metrics->http);
    for (size_t i = 0; i < metrics->client_count; i++) bufferevent_decref(metrics->clients[i]);
    if (metrics->stopping) event_free(metrics->stopping);
    if (metrics->base) event_base_free(metrics->base);
    if (metrics->stop >= 0) close(metrics->stop);
    if (metrics->page) evbuffer_free(metrics->page);
    if (metrics->fresh) evbuffer_free(metrics->fresh);
    free(metrics);
}
