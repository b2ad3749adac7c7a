#include "graph/roots/search.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/ranges.h"
#include "symbolize/module_notes.h"

enum { MAX_NAME_LEN = 1024 };

void roots_scan(struct root_search *search, struct range range, struct root model)
{
    struct scanner *scanner = &search->scanner;
    scanner->edges.len = scanner->places.len = 0;
    vec_push(&search->newly_taken, range);
    for (struct range part; ranges_next_outside(&search->taken, &range, &part);)
        scan_range(scanner, part, NONE);
    if (search->graph->roots.len + scanner->edges.len > search->max_roots)
        notes_add(&search->graph->notes, NOTE_OVER_LIMIT,
                  "there are more pointers into the heap from outside it than this machine has "
                  "room for, so some are left out; use a larger one");
    for (size_t i = 0; i < scanner->edges.len && search->graph->roots.len < search->max_roots;
         i++) {
        model.address = vec_at(&scanner->places, i);
        model.edge = scanner->edges.at[i];
        vec_push(&search->graph->roots, model);
    }
}

void roots_settle(struct root_search *search)
{
    vec_each (range, &search->newly_taken)
        vec_push(&search->taken, *range);
    search->newly_taken.len = 0;
    ranges_merge(&search->taken);
}

uint32_t roots_name(struct root_search *search, enum root_storage storage, const char *format, ...)
{
    char name[MAX_NAME_LEN];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    return root_names_add(&search->graph->root_names, storage, name, NULL);
}

struct binary *roots_binary(struct root_search *search, struct module *module)
{
    const struct heap_scope *scope = search->graph->scope;
    struct binary *binary = binary_cache_match(scope->binaries, scope->modules, module, NULL);
    module_notes_add(&search->graph->notes, scope->modules, module);
    return binary;
}
