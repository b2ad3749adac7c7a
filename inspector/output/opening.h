/* The sentences that open the page of a profile or of a difference. */
#pragma once

#include "output/document.h"
#include "view/sites.h"

/* Tells of the top sites, or of the largest changes. The sites were opened with `view`. */
void opening_add(struct document *document, struct sites *sites, const struct view *view);
