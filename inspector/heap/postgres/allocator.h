#pragma once

#include "heap/allocator.h"

extern const struct allocator postgres_allocator;
