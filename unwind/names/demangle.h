#pragma once

#include <stdbool.h>

bool is_mangled(const char *symbol);

/* A new string: the name as its programmer knows it. As in pprof, C++ parameters and Rust's hash
 * are left out. */
char *demangle(const char *symbol);

/* A new string for the name in a C++ type's RTTI, or null if it is none. */
char *demangle_type(const char *mangled);
