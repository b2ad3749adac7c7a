/* The pages that a copy takes first. */
#pragma once

#include "snapshot/session.h"

/* Appends the part of each thread's stack that may be in use, with the thread's own records. */
void root_pages_of_threads(const struct target *target, range_vec *ranges);

/* Replaces `ranges` by those, and by the modules' variables. The result is merged. */
void root_pages_list(const struct session *session, range_vec *ranges);
