/* Recognizes files that people take for heap profiles but that cannot be read, so that the error
 * can name them. `start` is the first bytes of the file. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

/* Fills `error` with what the file is, as far as that is known, and what to give instead. Always
 * returns false, so that a caller can return its result. */
bool other_format_refuse(struct bytes start, struct error *error);

/* Tells whether the file starts with the signature of such a format. It then holds no heap dump,
 * and need not be read further. */
bool other_format_is_certain(struct bytes start);
