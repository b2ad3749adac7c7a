/* Says why a target has no profile, and what to do about it. */
#pragma once

#include "jemalloc/resolve.h"

/* Both return false, with the error set. */
bool explain_no_jemalloc(struct binary_cache *binaries, struct modules *modules,
                         struct error *error);
bool explain_state(const struct jemalloc *jemalloc, const struct modules *modules,
                   struct error *error);

/* "glibc", "tcmalloc", "mimalloc", "musl" or "unknown". */
const char *explain_other_allocator(struct binary_cache *binaries, struct modules *modules);

/* A short word for scripts, such as "off". */
const char *explain_state_name(enum jemalloc_state state);

/* New strings. The version is "" where neither the file nor the layout gives it. */
char *explain_version(const struct jemalloc *jemalloc, const struct modules *modules);
char *explain_conf_variable(const struct jemalloc *jemalloc, const struct modules *modules);
const char *explain_module_path(const struct jemalloc *jemalloc, const struct modules *modules);
