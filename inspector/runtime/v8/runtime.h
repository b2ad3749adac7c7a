/* V8, the JavaScript engine of Node.js, Deno and Chromium. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime v8_runtime;
