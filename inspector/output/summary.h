/* What the text and the HTML report both show. */
#pragma once

#include "base/text.h"
#include "output/document.h"
#include "output/table.h"
#include "view/sites.h"

/* A value of the profile's default type, with its sign. */
struct short_text summary_change(const struct profile *profile, double value);

/* Adds the lines of the header: the profile's own facts, its totals and its sampling period. */
void summary_facts(const struct profile *profile, const struct tally *total, note_vec *facts);
/* A new string, such as "Heap in use: server (pid 7)". */
char *summary_title(const struct profile *profile);

/* Both open the table, and return how many sites did not fit. */
size_t summary_top_sites(struct table *table, const struct sites *sites, const struct view *view);
/* `sign` is 1 for what grew, and -1 for what shrank. */
size_t summary_changes(struct table *table, const struct sites *sites, const struct view *view,
                       int sign);

/* Adds a cell: "file.c:12", or nothing. */
void summary_add_place(struct table *table, const char *file, uint32_t line);
/* The same, for a location's line, counted from the innermost. */
void summary_add_line(struct table *table, const struct profile *profile,
                      const struct location *location, uint32_t line);
/* Makes the cell "file.c:12" for a location's line, counted from the innermost. */
struct value summary_source_line(const struct profile *profile, const struct location *location,
                                 uint32_t line);
const char *summary_group_name(const struct profile *profile, const struct view *view);
/* Names the functions that the table passes over, beyond the usual ones. */
void summary_add_wrappers(const struct sites *sites, note_vec *facts);
