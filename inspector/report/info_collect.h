/* Finds out what `info` says. */
#pragma once

#include "snapshot/session.h"

/* It never stops a process. The result points into the session. */
void info_collect(struct session *session, struct info *info);

void info_of_profile(const struct profile *profile, const char *format, struct info *info);
