/* The socket of `serve`, and the limits on its clients. */
#pragma once

#include <netinet/in.h>

#include "base/error.h"

struct listen_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
    bool is_loopback;
    char shown[INET6_ADDRSTRLEN +
               16]; /* for messages; set by listener_start(), with the real port */
};

/* Parses PORT, HOST:PORT or [IPV6]:PORT, and returns false for anything else. Without a host, the
 * address is loopback. The only host name is localhost, so that no resolver is needed. */
bool listener_parse(const char *text, struct listen_address *address);

/* Lowers our limit on descriptors if `keeps` is true, and otherwise raises it. Clients can take
 * every descriptor below the limit. So the limit is kept low while clients are accepted, and is
 * raised while the target is read. */
void listener_keep_spare_files(bool keeps);

struct evhttp;

/* Makes `http` listen at `address`, and limits the time and the size of requests. `http` owns the
 * socket. Returns false, with `error` set, if the address cannot be bound. */
bool listener_start(struct evhttp *http, struct listen_address *address, struct error *error);
