/* The answer to --address: which allocation holds it. */
#pragma once

#include "output/document.h"
#include "profile/objects.h"

/* Adds a paragraph for people, and the record "allocation" for scripts. */
void address_document(struct document *document, const struct address_answer *answer,
                      bool is_sampled);
