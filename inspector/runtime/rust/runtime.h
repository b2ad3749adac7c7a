/* Rust's standard library, and the names that rustc gives. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime rust_runtime;
