/* A picture of where a process's memory went, for a page. */
#pragma once

#include <stdio.h>

#include "model/findings.h"

void residence_write(const struct findings *findings, FILE *out);
