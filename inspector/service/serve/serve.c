#include "service/serve/serve.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <signal.h>

#include "base/clock.h"
#include "base/text.h"
#include "service/serve/profiles.h"

/* Each waiting ?seconds= request holds a snapshot in memory, so their number and their length are
 * bounded. */
enum { MAX_WAITING = 64, MAX_SECONDS = 3600, HTTP_TOO_MANY = 429 };
#define TARGET_CHECK_SECONDS 0.2
/* Requests that arrive this close together share a snapshot. */
#define GATHER_SECONDS 0.002

struct request {
    struct server *server;
    struct evhttp_request *http;
    struct answer_form form;
    double seconds;       /* the value of ?seconds=, or 0 */
    struct blob *earlier; /* once the first of two snapshots is taken */
    struct event *timer;
};

struct server {
    struct event_base *loop;
    const struct events *events;
    struct profiles profiles;
    VEC(struct request *) ready, waiting; /* for the next snapshot; for their ?seconds= to pass */
    struct event *gather;                 /* the timer that answers all the ready requests */
    bool target_ended;
};

static void send_text(struct evhttp_request *http, int code, const char *text)
{
    /* pprof shows the body of an error only if X-Go-Pprof is set. */
    struct evkeyvalq *headers = evhttp_request_get_output_headers(http);
    evhttp_add_header(headers, "Content-Type", "text/plain; charset=utf-8");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_add_header(headers, "X-Go-Pprof", "1");
    if (evhttp_request_get_command(http) != EVHTTP_REQ_HEAD)
        evbuffer_add_printf(evhttp_request_get_output_buffer(http), "%s\n", text);
    evhttp_send_reply(http, code, NULL, NULL);
}

static void release_sent(const void *bytes, size_t size, void *blob)
{
    (void)bytes;
    (void)size;
    blob_release(blob);
}

/* Takes over the caller's reference to the blob. Slow clients share the blob instead of each having
 * a copy. */
static void send_blob(struct evhttp_request *http, struct blob *blob, bool is_text)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(http);
    evhttp_add_header(headers, "Content-Type",
                      is_text ? "text/plain; charset=utf-8" : "application/octet-stream");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    if (!is_text)
        evhttp_add_header(headers, "Content-Disposition", "attachment; filename=\"heap.pb.gz\"");
    if (evhttp_request_get_command(http) == EVHTTP_REQ_HEAD ||
        evbuffer_add_reference(evhttp_request_get_output_buffer(http), blob->bytes, blob->size,
                               release_sent, blob))
        blob_release(blob);
    evhttp_send_reply(http, HTTP_OK, NULL, NULL);
}

static void request_free(struct request *request)
{
    if (request->timer)
        event_free(request->timer);
    blob_release(request->earlier);
    alloc_free(request);
}

static void start_timer(struct event *timer, double seconds)
{
    struct timespec time = seconds_timespec(seconds);
    event_add(timer, &(struct timeval){time.tv_sec, time.tv_nsec / 1000});
}

static void enqueue(struct request *request)
{
    struct server *server = request->server;
    vec_push(&server->ready, request);
    if (server->ready.len == 1)
        start_timer(server->gather,
                    profiles_are_rate_limited(&server->profiles) ? 0 : GATHER_SECONDS);
}

static void end_wait(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct request *request = context;
    struct server *server = request->server;
    vec_each (other, &server->waiting)
        if (*other == request)
            *other = server->waiting.at[--server->waiting.len];
    enqueue(request);
}

static bool is_abandoned(const struct request *request)
{
    struct evhttp_connection *connection = evhttp_request_get_connection(request->http);
    if (!connection)
        return true;
    char byte;
    ssize_t got = recv(bufferevent_getfd(evhttp_connection_get_bufferevent(connection)), &byte, 1,
                       MSG_PEEK | MSG_DONTWAIT);
    return !got || (got < 0 && errno != EAGAIN);
}

/* Drops the waiting requests whose clients have gone. A client that has only closed its sending
 * half looks the same, so this is called only when MAX_WAITING is reached. */
static void drop_abandoned(struct server *server)
{
    size_t kept = 0;
    vec_each (request, &server->waiting) {
        if (!is_abandoned(*request)) {
            server->waiting.at[kept++] = *request;
            continue;
        }
        send_text((*request)->http, HTTP_SERVUNAVAIL,
                  "keep the connection open until the answer comes");
        request_free(*request);
    }
    server->waiting.len = kept;
}

/* Answers from the current snapshot and frees the request. A new ?seconds= request instead keeps
 * the snapshot, and comes here again when its time has passed. */
static void answer(struct request *request)
{
    struct server *server = request->server;
    if (request->seconds > 0 && !request->earlier) {
        if (server->waiting.len == MAX_WAITING)
            drop_abandoned(server);
        if (server->waiting.len < MAX_WAITING &&
            (request->timer = evtimer_new(server->loop, end_wait, request))) {
            request->earlier = profiles_encode(&server->profiles, (struct answer_form){0});
            start_timer(request->timer, request->seconds);
            vec_push(&server->waiting, request);
            return;
        }
        send_text(request->http, HTTP_TOO_MANY,
                  "too many ?seconds= requests are waiting; try again later");
    } else {
        send_blob(request->http,
                  request->earlier
                      ? profiles_encode_change(&server->profiles, request->earlier, request->form)
                      : profiles_encode(&server->profiles, request->form),
                  request->form.as_text);
    }
    request_free(request);
}

static void answer_ready(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct server *server = context;
    /* A change must end with a snapshot that is newer than the one it began with. */
    bool needs_new = false;
    vec_each (request, &server->ready)
        needs_new |=
            (*request)->earlier && profiles_is_current(&server->profiles, (*request)->earlier);
    if (needs_new && profiles_are_rate_limited(&server->profiles)) {
        start_timer(server->gather, 0.05);
        return;
    }
    struct error error;
    listener_keep_spare_files(false);
    bool taken = profiles_update(&server->profiles, &error);
    listener_keep_spare_files(true);
    vec_each (request, &server->ready) {
        if (taken) {
            answer(*request);
            continue;
        }
        AUTO_FREE char *message = text_printable(error.message);
        send_text((*request)->http, HTTP_SERVUNAVAIL, message);
        request_free(*request);
    }
    server->ready.len = 0;
}

/* Parses the query into `request`. Returns null, or a message that says what is wrong. */
static const char *read_query(struct request *request, const char *query)
{
    struct evkeyvalq parameters;
    if (evhttp_parse_query_str(query ? query : "", &parameters))
        return "the query cannot be parsed";
    const char *seconds = evhttp_find_header(&parameters, "seconds"),
               *debug = evhttp_find_header(&parameters, "debug");
    uint64_t number = 0;
    bool is_valid = !seconds || !*seconds ||
                    (parse_unsigned(seconds, 10, &number) && number && number <= MAX_SECONDS);
    request->seconds = (double)number;
    request->form.as_text = debug && *debug && strcmp(debug, "0") != 0;
    evhttp_clear_headers(&parameters);
    return is_valid ? NULL : "seconds must be a whole number from 1 to 3600";
}

static void route(struct evhttp_request *http, void *context)
{
    static const char index[] =
        "/debug/pprof/heap    the heap in use, for pprof\n"
        "/debug/pprof/allocs  the same, opening on alloc_space where there is one\n"
        "?seconds=N gives the change over N seconds, and ?debug=1 a table.";
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(http);
    const char *path = evhttp_uri_get_path(uri) ? evhttp_uri_get_path(uri) : "";
    struct request request = {.server = context,
                              .http = http,
                              .form.prefers_allocs = !strcmp(path, "/debug/pprof/allocs")};
    const char *fault;
    if (!request.form.prefers_allocs && strcmp(path, "/debug/pprof/heap") != 0) {
        bool is_index =
            !strcmp(path, "/") || !strcmp(path, "/debug/pprof/") || !strcmp(path, "/debug/pprof");
        send_text(http, is_index ? HTTP_OK : HTTP_NOTFOUND, index);
    } else if (!(evhttp_request_get_command(http) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
        evhttp_add_header(evhttp_request_get_output_headers(http), "Allow", "GET, HEAD");
        send_text(http, HTTP_BADMETHOD, "use GET");
    } else if ((fault = read_query(&request, evhttp_uri_get_query(uri)))) {
        send_text(http, HTTP_BADREQUEST, fault);
    } else {
        enqueue(memcpy(alloc_zeroed(1, sizeof request), &request, sizeof request));
    }
}

/* Answers every pending request with the error `why`. */
static void shut_down(struct server *server, const char *why)
{
    vec_append(&server->ready, server->waiting.at, server->waiting.len);
    vec_each (request, &server->ready) {
        send_text((*request)->http, HTTP_SERVUNAVAIL, why);
        request_free(*request);
    }
    server->ready.len = server->waiting.len = 0;
    evtimer_del(server->gather);
}

static void check_target(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    struct server *server = context;
    listener_keep_spare_files(false);
    server->target_ended = process_has_ended(&server->profiles.session.process);
    listener_keep_spare_files(true);
    if (server->target_ended || (what & EV_SIGNAL))
        event_base_loopbreak(server->loop);
}

static void run(struct server *server)
{
    struct event *checks[] = {event_new(server->loop, -1, EV_PERSIST, check_target, server),
                              evsignal_new(server->loop, SIGINT, check_target, server),
                              evsignal_new(server->loop, SIGTERM, check_target, server)};
    start_timer(checks[0], TARGET_CHECK_SECONDS);
    event_add(checks[1], NULL);
    event_add(checks[2], NULL);
    listener_keep_spare_files(true);
    event_base_dispatch(server->loop);
    for (size_t i = 0; i < COUNT_OF(checks); i++)
        event_free(checks[i]);

    const char *why =
        server->target_ended ? "the process has ended" : "heapinspect is shutting down";
    if (server->target_ended)
        events_say(server->events, "process %d has ended", server->profiles.session.target->pid);
    shut_down(server, why);
    event_base_loopexit(server->loop, &(struct timeval){0, 50000});
    event_base_dispatch(server->loop);
    shut_down(server, why);
}

bool serve_run(const struct serve_settings *settings, struct listen_address *address,
               struct binary_cache *binaries, const struct events *events, struct error *error)
{
    signal(SIGPIPE, SIG_IGN);
    struct server server = {.events = events, .loop = event_base_new()};
    struct evhttp *http = server.loop ? evhttp_new(server.loop) : NULL;
    if (!http || !(server.gather = evtimer_new(server.loop, answer_ready, &server)))
        out_of_memory();
    bool started = listener_start(http, address, error) &&
                   profiles_open(&server.profiles, settings, binaries, events, error);
    if (started) {
        evhttp_set_gencb(http, route, &server);
        events_say(events, "serving process %d at http://%s/debug/pprof/heap", settings->pid,
                   address->shown);
        if (!address->is_loopback)
            events_say(
                events,
                "warning: anyone who can reach that address can read the profiles; there is no "
                "password");
        run(&server);
    }
    evhttp_free(http);
    event_free(server.gather);
    event_base_free(server.loop);
    profiles_close(&server.profiles);
    vec_free(&server.ready);
    vec_free(&server.waiting);
    return started;
}
