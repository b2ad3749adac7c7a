/* The parts of a document on why a process died, and on what is damaged. */
#pragma once

#include "death/death.h"
#include "output/document.h"

/* Gives scripts "death", which is null unless the process crashed. */
void death_add_record(struct document *document, const struct death *death);

/* Adds the tables "damage" and "dangling_pointers". People see the second only if
 * `shows_dangling`. */
void heap_check_add_tables(struct document *document, const struct heap_check *check,
                           bool shows_dangling);
