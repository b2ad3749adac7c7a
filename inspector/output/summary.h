/* Puts a profile's figures and names into words, for its tables, its page and its picture. */
#pragma once

#include "base/text.h"
#include "output/value.h"
#include "view/sites.h"

/* Makes a value of the profile's default type, which people see in that type's unit. */
struct value summary_amount(const struct profile *profile, int64_t value);
/* The same for a change, which people see with its sign. */
struct value summary_change_value(const struct profile *profile, int64_t value);
/* Returns a change of the profile's default type in words, such as "+1.5 MiB". */
struct short_text summary_change(const struct profile *profile, double value);

/* Adds the lines of the header to `facts`: where the profile came from, `total`, the sampling
 * period, and then the profile's other notes, its warnings included. */
void summary_facts(const struct profile *profile, const struct tally *total, note_vec *facts);
/* Returns a new string, such as "Heap profile (inuse_space): server (pid 7)". */
char *summary_title(const struct profile *profile);

/* Makes the cell "file.c:12" for a location's line, counted from the innermost. */
struct value summary_source_line(const struct profile *profile, const struct location *location,
                                 uint32_t line);
/* Makes a list of the names in a stack, innermost first. */
struct value summary_stack(const struct names *names, struct stack stack);
/* Returns a new string: a whole path of holders, or else the innermost `callers` of a stack. */
char *summary_stack_text(const struct names *names, struct stack stack, size_t callers);
/* Returns a new string that links to a stack. `site` is its innermost frame, or null. */
char *summary_link(const struct names *names, const char *site, struct stack stack);
/* Returns what a row of the profile's table stands for, such as "function" or "holder". */
const char *summary_group_name(const struct profile *profile, const struct view *view);
