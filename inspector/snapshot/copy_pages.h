/* Copies a process during a pause. The pause is kept short by learning which pages matter while the
 * process runs. Stopped does not mean consistent, so a copy that cannot be proved complete is taken
 * again. */
#pragma once

#include "snapshot/copy.h"
#include "target/pause.h"

bool read_stopped(struct session *session, struct capture *capture, struct error *error);

/* Returns false. */
bool stopped_explain_timeout(const struct session *session, const struct pause *pause,
                             struct error *error);
