/* /debug/pprof/heap for a process that has none. */
#pragma once

#include "service/events.h"
#include "service/serve/listener.h"
#include "service/serve/settings.h"

/* Returns when the process ends, or on SIGINT or SIGTERM. False if it could not start. */
bool serve_run(const struct serve_settings *settings, struct listen_address *address,
               struct binary_cache *binaries, const struct events *events, struct error *error);
