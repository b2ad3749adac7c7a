#pragma once

#include "heap/allocator.h"

extern const struct allocator jemalloc_allocator;
