/* Go's runtime. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime go_runtime;
