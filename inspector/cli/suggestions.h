/* What people type who know other tools, or whose fingers slip. */
#pragma once

#include <stddef.h>

#include "base/vec.h"

/* How many letters must be added, dropped, changed or swapped; large for long words. */
size_t suggestions_distance(const char *typed, const char *meant);

/* What does the work of one of jeprof's options, or null. */
const char *suggestions_instead_of(const char *option);

/* Takes the program out of the inputs, where jeprof and gdb want it. Null if it is not there. */
const char *suggestions_take_program(name_vec *inputs);
