#pragma once

#include "heap/census.h"

/* Gives a finished census a few sentences on what dominates. */
void census_conclude(struct census *census);
