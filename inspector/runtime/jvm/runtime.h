/* HotSpot, the Java virtual machine. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime jvm_runtime;
