/* Data that travels inside text. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

struct peeled {
    byte_vec bytes;
    size_t lines_passed; /* of other text */
    bool is_cut;
};

/* Where binary data starts below a banner or HTTP headers, or 0. */
size_t peel_banner(struct bytes start, size_t *lines);

/* Each says whether it found anything. The longest run of lines in base64: */
bool peel_base64(struct bytes text, struct peeled *peeled);
/* A dump in the strings of a JSON log or answer: */
bool peel_json(struct bytes text, struct peeled *peeled);
