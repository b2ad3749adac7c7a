/* The functions that are known to pass an allocation on. */
#pragma once

/* Scripts rely on the sites that this list gives, so it stays as it is. */
extern const char usual_wrappers[];
/* Those of well-known programs, and the names that C++ gives to allocators. */
extern const char known_wrappers[];
/* Names that only suggest one, such as job_alloc. */
extern const char likely_wrappers[];
