/* Helps users who mistype a command, or who type what jeprof or gdb would take. */
#pragma once

#include <stddef.h>

#include "base/vec.h"

/* Returns how many letters must be added, dropped, changed or swapped to turn one word into the
 * other. It returns SIZE_MAX for a word that is far longer than any command. */
size_t suggestions_distance(const char *typed, const char *meant);

/* If `option` is one of jeprof's, returns what does the same here. Otherwise it returns null. */
const char *suggestions_instead_of(const char *option);

/* jeprof and gdb take the program beside the input. If the first or the last of several inputs is
 * an executable, this removes it and returns its path. Otherwise it returns null. */
const char *suggestions_take_program(name_vec *inputs);
