#pragma once

#include "heap/allocator.h"

extern const struct allocator tcmalloc_allocator;
