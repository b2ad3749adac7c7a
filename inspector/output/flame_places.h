/* The files and lines of a flame graph's frames, for the stack that a user copies. */
#pragma once

#include <stdio.h>

#include "view/names.h"

/* A frame's line depends on what it calls. So this writes a line "CALLER CALLEE FILE:LINE" for each
 * place where one function calls another. The two are ids of names plus one, and a callee of 0
 * marks the place where a stack ends. */
void flame_put_places(const struct names *names, FILE *out);
