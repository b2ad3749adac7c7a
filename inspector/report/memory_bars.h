/* A picture of where a process's memory went, for a page. */
#pragma once

#include <stdio.h>

#include "report/report_data.h"

void memory_bars_write(const struct findings *findings, FILE *out);
