/* Says where the memory accumulates, in sentences that can be read aloud. */
#pragma once

#include "base/finding.h"
#include "suspects/suspects_data.h"

/* Adds a finding for each suspect in the heap, and one for its waste where that dominates. */
void suspect_findings_add(finding_vec *findings, const struct suspects *suspects);
/* Adds a finding for each group of mappings. */
void mapping_findings_add(finding_vec *findings, const struct suspects *suspects);
