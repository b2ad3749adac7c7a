#pragma once

#include "format/format.h"

/* Writes the <svg> element, with its style and script. A page shows the title and the warnings
 * itself; a file that stands alone has them in the picture. */
void flame_write(const struct report *report, bool stands_alone, FILE *out);
