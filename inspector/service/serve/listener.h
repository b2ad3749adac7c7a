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
    char shown[INET6_ADDRSTRLEN + 16]; /* once it listens, with the port that it got */
};

/* Without a host it is loopback. No name but localhost is known, so that no resolver is needed. */
bool listener_parse(const char *text, struct listen_address *address);

/* Clients can take every descriptor below the limit. So it is kept low while they are let in, and
 * raised while the target is read. */
void listener_keep_spare_files(bool keeps);

struct evhttp;
bool listener_start(struct evhttp *http, struct listen_address *address, struct error *error);
