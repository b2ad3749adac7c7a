/* Reads a process that is never stopped. The tables only serve to discover records; each record is
 * then read twice, and kept if both readings name the same stack. */
#pragma once

#include "heap/jemalloc/prof/tables.h"
#include "target/page_cache.h"

void prof_read_running(const struct heap *heap, struct page_cache *copy,
                       struct prof_tables *tables);
