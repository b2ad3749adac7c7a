/* Files that people take for heap profiles, and that are not read. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

/* Says what this is, as far as that is known, and what to give instead. Returns false. */
bool other_format_refuse(struct bytes start, struct error *error);
/* Whether it is known by its first bytes, so that no dump can be inside. */
bool other_format_is_certain(struct bytes start);
