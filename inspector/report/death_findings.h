/* The sentences on why a process died, and on the damage in its heap. */
#pragma once

#include "base/finding.h"
#include "death/death.h"

/* Adds the finding that opens a report, unless the process did not crash. */
void death_findings_add(finding_vec *findings, const struct death *death);

/* Returns a new string with that finding's sentences, for a process that crashed. */
char *death_sentence(const struct death *death);
