#pragma once

#include "heap/allocator.h"

extern const struct allocator musl_allocator;
