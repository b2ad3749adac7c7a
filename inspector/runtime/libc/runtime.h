/* The C library's threads, as glibc lays them out. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime libc_runtime;
