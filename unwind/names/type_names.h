/* Names of types as a programmer writes them. */
#pragma once

#include <stdbool.h>

/* A new string, without inline namespaces, default arguments or the paths of Rust's own types. */
char *type_name_tidy(const char *name);

/* Compilers and the demangler spell one type in several ways. */
bool type_names_agree(const char *a, const char *b);

/* A new string: a template's first argument. Null if it has none. */
char *type_name_first_argument(const char *name);
