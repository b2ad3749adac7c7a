/* The encodings of a text file. A byte-order mark alone decides the encoding, and a file without
 * one is taken as UTF-8. Windows PowerShell, for one, writes UTF-16 with a mark for `>`. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

/* Sets `text` to the file's text in UTF-8, without a byte-order mark.
 *
 * A file in UTF-16 or UTF-32 is converted into a new buffer, which is stored in `buffer` for the
 * caller to free. For any other file, `text` points into `file` and `buffer` is set to null. Such a
 * file is not validated, since a path in a dump may hold any bytes.
 *
 * Fails, with null in `buffer`, if the file is not in the encoding that its mark names. */
bool encoding_to_utf8(struct bytes file, struct bytes *text, uint8_t **buffer, struct error *error);
