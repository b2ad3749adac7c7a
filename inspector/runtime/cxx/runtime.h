/* C++ with the Itanium ABI, and the containers of libstdc++ and libc++. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime cxx_runtime;
