/* How much the program itself holds, which tells how much of that a profile covers. */
#pragma once

#include "snapshot/copy.h"

/* As copy_read_samples for a core, which is measured meanwhile. */
void measure_while_reading(struct session *session, struct capture *capture);
/* Sets the capture's `live`, and returns whether that is known. */
bool measure_live(struct session *session, struct capture *capture);
