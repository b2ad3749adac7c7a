/* The objects of CPython 3.8 and later, each of which points at its class. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime cpython_runtime;
