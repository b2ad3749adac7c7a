/* What grew between two profiles of holders, in sentences and by type. */
#pragma once

#include "output/document.h"
#include "view/sites.h"

/* Tells of the total, of the holders that grew most, and of the type that did. */
void growth_tell(finding_vec *findings, struct sites *sites);
/* Adds the table of changes by type. It is empty if a side was stored without types. */
void growth_add_types(struct document *document, const struct profile *profile,
                      const struct view *view);
