/* The `serve` service: an HTTP server that gives any process a /debug/pprof/heap like Go's. */
#pragma once

#include "service/events.h"
#include "service/serve/listener.h"
#include "service/serve/settings.h"

/* Serves profiles at `address` until the process ends, or until SIGINT or SIGTERM, and then returns
 * true. Returns false, with `error` set, if it cannot listen or the process can never give a
 * profile. This ignores SIGPIPE and changes the limit on descriptors for good. */
bool serve_run(const struct serve_settings *settings, struct listen_address *address,
               struct binary_cache *binaries, const struct events *events, struct error *error);
