#pragma once

#include "heap/allocator.h"

extern const struct allocator mimalloc_allocator;
