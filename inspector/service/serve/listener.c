#include "service/serve/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <linux/tcp.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/text.h"

enum {
    CLIENT_TIMEOUT_SECONDS = 30,
    MAX_REQUEST_BYTES = 16 << 10,
    BACKLOG = 1024,
    MAX_FILES = 16384,
    MAX_SPARE_FILES = 512,
    MAX_SILENT_MILLISECONDS = 1000
};

bool listener_parse(const char *text, struct listen_address *address)
{
    const char *colon = strrchr(text, ':');
    AUTO_FREE char *host = text_copy_n(text, colon ? (size_t)(colon - text) : 0);
    uint64_t port;
    *address = (struct listen_address){0};
    if (!parse_unsigned(colon ? colon + 1 : text, 10, &port) || port > UINT16_MAX)
        return false;
    if (host[0] == '[' && ends_with(host, "]")) {
        host[strlen(host) - 1] = '\0';
        address->v6 =
            (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port)};
        bool is_valid = inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1;
        address->is_loopback = IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
        return is_valid;
    }
    address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    bool is_valid = inet_pton(AF_INET, !*host || !strcmp(host, "localhost") ? "127.0.0.1" : host,
                              &address->v4.sin_addr) == 1;
    address->is_loopback = ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    return is_valid;
}

static void format_address(struct listen_address *address)
{
    char host[INET6_ADDRSTRLEN];
    bool is_v6 = address->any.sa_family == AF_INET6;
    inet_ntop(address->any.sa_family,
              is_v6 ? (void *)&address->v6.sin6_addr : &address->v4.sin_addr, host, sizeof host);
    snprintf(address->shown, sizeof address->shown, is_v6 ? "[%s]:%u" : "%s:%u", host,
             ntohs(address->v4.sin_port));
}

static void resume_accepting(evutil_socket_t fd, short what, void *listener)
{
    (void)fd;
    (void)what;
    evconnlistener_enable(listener);
}

/* Shuts down the connections that have sent nothing since they were made, a second or more ago.
 * libevent then sees their end and closes them. */
static void drop_silent_clients(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    for (int fd = STDERR_FILENO + 1; (rlim_t)fd < MIN(files.rlim_cur, MAX_FILES); fd++) {
        struct tcp_info state = {0};
        struct sockaddr_in6 peer;
        if (!getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) &&
            !getsockopt(fd, IPPROTO_TCP, TCP_INFO, &state, &(socklen_t){sizeof state}) &&
            !state.tcpi_bytes_received && state.tcpi_last_data_recv >= MAX_SILENT_MILLISECONDS)
            shutdown(fd, SHUT_RDWR);
    }
}

/* Called when accept() fails. When we are out of descriptors the socket stays readable, and the
 * loop would spin on it. */
static void pause_accepting(struct evconnlistener *listener, void *context)
{
    (void)context;
    drop_silent_clients();
    evconnlistener_disable(listener);
    event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume_accepting, listener,
                    &(struct timeval){0, 100000});
}

void listener_keep_spare_files(bool keeps)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files))
        return;
    files.rlim_cur = MIN(files.rlim_max, MAX_FILES);
    files.rlim_cur -= keeps ? MIN(files.rlim_cur / 2, MAX_SPARE_FILES) : 0;
    setrlimit(RLIMIT_NOFILE, &files);
}

bool listener_start(struct evhttp *http, struct listen_address *address, struct error *error)
{
    listener_keep_spare_files(false);
    socklen_t size = address->any.sa_family == AF_INET6 ? sizeof address->v6 : sizeof address->v4;
    AUTO_CLOSE int fd =
        socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct evhttp_bound_socket *bound = NULL;
    format_address(address);
    if (fd < 0 || evutil_make_listen_socket_reuseable(fd) || bind(fd, &address->any, size) ||
        listen(fd, BACKLOG) || getsockname(fd, &address->any, &size) ||
        !(bound = evhttp_accept_socket_with_handle(http, dup(fd))))
        return fail(error, "cannot listen on %s: %s; choose another address with --listen",
                    address->shown, strerror(errno));
    format_address(address);
    evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(bound), pause_accepting);
    evhttp_set_timeout(http, CLIENT_TIMEOUT_SECONDS);
    evhttp_set_max_headers_size(http, MAX_REQUEST_BYTES);
    evhttp_set_max_body_size(http, MAX_REQUEST_BYTES);
    return true;
}
