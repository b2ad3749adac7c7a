/* Finds out what `info` says. */
#pragma once

#include "capture/session.h"

/* It never stops a process. The result points into the session. */
void examine_target(struct session *session, struct info *info);

void examine_profile(const struct profile *profile, const char *format, struct info *info);
