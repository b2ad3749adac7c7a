/* The format of the Memory panel in Chrome's DevTools. */
#pragma once

#include <stdio.h>

#include "model/excerpt.h"

void heapsnapshot_write(const struct excerpt *excerpt, FILE *out);
