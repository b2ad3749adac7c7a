#pragma once

#include "model/census.h"

/* Gives a finished census a few sentences on what dominates. */
void census_conclude(struct census *census);
