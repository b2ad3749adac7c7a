#pragma once

#include "heap/allocator.h"

extern const struct allocator glibc_allocator;
