#include "live/metrics.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/strings.h"
#include "report/prometheus.h"

// Clients use the supervisor's descriptors and memory, so they get few of both.
enum { MOST_CLIENTS = 64, IDLE_SECONDS = 5, CLIENT_BYTES = 16 << 10, LAST_PORT = 65535 };

struct metrics {
    struct MHD_Daemon *daemon;
    pthread_mutex_t lock; // held only to pass the page on
    struct MHD_Response *page;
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

static struct MHD_Response *response_of(const char *text, const char *type) {
    struct MHD_Response *response = MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);
    if (response) MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    return response;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status) {
    struct MHD_Response *response = response_of("gpuwhy answers GET /metrics\n", "text/plain");
    if (!response) return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path, const char *method,
                              const char *version, const char *body,
                              size_t *body_size, // NOLINT(readability-non-const-parameter): the library's type
                              void **request) {
    (void)version, (void)body, (void)body_size, (void)request;
    struct metrics *metrics = context;
    if (!text_is(method, "GET") && !text_is(method, "HEAD")) return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED);
    if (!text_is(path, "/metrics") && !text_is(path, "/")) return refuse(connection, MHD_HTTP_NOT_FOUND);
    pthread_mutex_lock(&metrics->lock);
    enum MHD_Result result = MHD_queue_response(connection, MHD_HTTP_OK, metrics->page); // takes a reference
    pthread_mutex_unlock(&metrics->lock);
    return result;
}

struct metrics *metrics_open(const char *address, struct error *error) {
    int descriptor = open_socket(address, error);
    if (descriptor < 0) return NULL;
    struct metrics *metrics = xcalloc(1, sizeof *metrics);
    pthread_mutex_init(&metrics->lock, NULL);
    struct model *nothing_yet = model_new();
    metrics_publish(metrics, nothing_yet, NULL);
    model_free(nothing_yet);

    sigset_t all, before; // the server's thread must take none of the signals meant for the job
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    metrics->daemon = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, metrics,
                                       MHD_OPTION_LISTEN_SOCKET, descriptor, MHD_OPTION_CONNECTION_LIMIT,
                                       (unsigned)MOST_CLIENTS, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
                                       MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CLIENT_BYTES, MHD_OPTION_END);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (metrics->daemon) return metrics;
    fail(error, "cannot serve metrics on %s: the HTTP server did not start", address);
    metrics_close(metrics);
    return NULL;
}

void metrics_publish(struct metrics *metrics, const struct model *model, const struct verdict *verdict) {
    if (!metrics) return;
    struct buffer text = {0};
    report_prometheus(&text, model, verdict ? verdict : &(struct verdict){0});
    struct MHD_Response *page = response_of(buffer_text(&text), "text/plain; version=0.0.4; charset=utf-8");
    buffer_free(&text);
    if (!page) return;
    pthread_mutex_lock(&metrics->lock);
    struct MHD_Response *old = metrics->page;
    metrics->page = page;
    pthread_mutex_unlock(&metrics->lock);
    if (old) MHD_destroy_response(old);
}

void metrics_close(struct metrics *metrics) {
    if (!metrics) return;
    if (metrics->daemon) MHD_stop_daemon(metrics->daemon);
    if (metrics->page) MHD_destroy_response(metrics->page);
    pthread_mutex_destroy(&metrics->lock);
    free(metrics);
}
