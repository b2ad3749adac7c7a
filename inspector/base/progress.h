#pragma once

#include <stdint.h>

/* Receives the progress of long work, in bytes. `work` is a phrase such as "reading the core", and
 * `total` is 0 if it is not known. */
typedef void progress_function(const char *work, uint64_t done, uint64_t total);
