#pragma once

#include <stdbool.h>

bool is_mangled(const char *symbol);

/* A new string: the name as its programmer knows it. As in pprof, C++ parameters and Rust's hash
 * are left out. */
char *demangle(const char *symbol);
