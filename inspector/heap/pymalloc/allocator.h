#pragma once

#include "heap/allocator.h"

extern const struct allocator pymalloc_allocator;
