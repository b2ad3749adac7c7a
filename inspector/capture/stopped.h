/* Copies a process during a pause. The pause is kept short by learning which pages matter while the
 * process runs. Stopped does not mean consistent, so a copy that cannot be proved complete is taken
 * again. */
#pragma once

#include "capture/copy.h"

bool read_stopped(struct session *session, struct capture *capture, struct error *error);
