/* The report of `info`. */
#pragma once

#include "heap/info.h"
#include "output/document.h"

/* With `shows_layout`, each heap also has its build options, offsets and roots. */
void info_document(struct document *document, const struct info *info, bool shows_layout);
