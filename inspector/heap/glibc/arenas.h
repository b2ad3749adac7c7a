#pragma once

#include "heap/glibc/walk.h"

/* Visits every chunk of every arena, and then the mapped ones. The walk needs freeing. */
void arenas_walk(struct walk *walk);
