/* Writes the names of types as a programmer would. */
#pragma once

#include <stdbool.h>

/* Returns `name` without inline namespaces, default template arguments, or the paths of Rust's
 * standard types. For example, "std::vector<long int, std::allocator<long int> >" becomes
 * "std::vector<long>". The caller frees the string. */
char *type_name_tidy(const char *name);

/* Returns whether two names mean the same type. Compilers and the demangler spell one type in
 * several ways. */
bool type_names_agree(const char *a, const char *b);

/* Returns the first template argument in `name`, which the caller frees, or null if there is
 * none. */
char *type_name_first_argument(const char *name);
