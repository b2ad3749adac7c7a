/* Learns from a core what process it was, and which files it had mapped. */
#pragma once

#include "target/core.h"

/* `notes` is the content of the PT_NOTE segments; it may be cut or empty. */
void core_describe(struct core *core, struct bytes notes);
