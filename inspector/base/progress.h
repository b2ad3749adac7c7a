#pragma once

#include <stdint.h>

/* Told of long work as it goes, in bytes. `total` is 0 if it is not known. */
typedef void progress_function(const char *work, uint64_t done, uint64_t total);
