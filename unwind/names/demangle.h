/* Demangles C++ and Rust symbols, with libiberty. */
#pragma once

#include <stdbool.h>

/* Returns whether the symbol starts as a mangled C++ or Rust name does. */
bool is_mangled(const char *symbol);

/* Returns the name as a programmer would write it, which the caller frees. As in pprof, C++
 * parameters and Rust's hash are left out. A symbol that cannot be demangled is returned with only
 * the compiler's suffix removed. */
char *demangle(const char *symbol);

/* Demangles the name in a C++ type_info. Returns a string that the caller frees, or null if
 * `mangled` is not such a name. */
char *demangle_type(const char *mangled);
