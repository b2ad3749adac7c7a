/* The list of the functions that are known to do no more than pass an allocation on. */
#pragma once

#include <regex.h>

enum wrapper_origin {
    /* A wrapper of a language or a common library, such as operator new. Nobody is surprised that
     * it is passed over, so a report does not name it. Such a library may also call back into the
     * program, so an unnamed frame that it calls is not taken for a part of it. */
    WRAPPER_OF_RUNTIME,
    /* A wrapper of a well-known program, such as PostgreSQL's palloc. A report names it. */
    WRAPPER_OF_PROGRAM,
};

/* Compiles a pattern that matches the listed wrappers of one origin. The caller must regfree it. */
void wrapper_names_compile(regex_t *compiled, enum wrapper_origin origin);
/* Compiles a pattern for the names that only suggest a wrapper, such as job_alloc. */
void wrapper_names_compile_hints(regex_t *compiled);
