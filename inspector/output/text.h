/* The two halves of a profile's text, between which a page has its graph. */
#pragma once

#include "output/format.h"
#include "view/sites.h"

void text_write_facts(const struct report *report, const struct sites *sites, FILE *out);
void text_write_tables(const struct report *report, struct sites *sites, FILE *out);
