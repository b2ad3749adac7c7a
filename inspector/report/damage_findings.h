/* The sentences on what is damaged in a heap. */
#pragma once

#include "base/finding.h"
#include "death/death.h"

/* Adds the damage that the death's own finding does not tell of, and the dangling pointer that is
 * most likely to be followed. */
void damage_findings_add(finding_vec *findings, const struct heap_check *check,
                         const struct death *death);

/* Returns a new clause that says what is damaged, and whose it is. */
char *damage_clause(const struct damage_report *damage);
