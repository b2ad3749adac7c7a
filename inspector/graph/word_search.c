#include "graph/word_search.h"

#include "base/ranges.h"
#include "base/text.h"
#include "graph/fields.h"
#include "unwind/names/demangle.h"

struct search {
    const struct graph *graph;
    const range_vec *values;
    struct range extent;
    enum word_place place;
    size_t max;
    found_word_vec *found;
    found_word_vec in_freed;
};

static bool look_at_word(void *context, uint64_t address, const uint64_t *words)
{
    struct search *search = context;
    if (!range_has(search->extent, words[0]) || !ranges_find(search->values, words[0]) ||
        stale_words_has(&search->graph->stale, address))
        return true;
    struct found_word word = {address, words[0], search->place, NONE};
    if (search->place == WORD_IN_OBJECT)
        word.object = index_find(&search->graph->index, address).object;
    if (search->place != WORD_IN_OBJECT || word.object != NONE)
        vec_push(search->found, word);
    else if (search->in_freed.len < search->max)
        vec_push(&search->in_freed, {address, words[0], WORD_IN_FREED, NONE});
    return search->found->len < search->max;
}

static void scan(struct search *search, enum word_place place, struct range range)
{
    search->place = place;
    if (search->found->len < search->max)
        memory_scan(search->graph->memory, range, look_at_word, search);
}

void word_search(const struct graph *graph, const range_vec *values, bool includes_freed,
                 size_t max, found_word_vec *found)
{
    const struct target *target = graph->scope->target;
    if (!values->len)
        return;
    struct search search = {.graph = graph,
                            .values = values,
                            .extent = {values->at->start, vec_last(values)->end},
                            .max = found->len + max,
                            .found = found};
    /* An allocator's lists point at freed memory, and are no owners of it. */
    vec_each (module, &graph->scope->modules->list) {
        struct range data = module_data(module, &target->mappings), part;
        while (!image_is_allocator(module) &&
               ranges_next_outside(&graph->index.list_heads, &data, &part))
            scan(&search, WORD_IN_GLOBAL, part);
    }
    vec_each (span, &graph->index.spans)
        scan(&search, WORD_IN_OBJECT, (struct range){span->start, span_end(span)});
    vec_each (stack, &graph->stacks_in_use)
        scan(&search, WORD_IN_THREAD, *stack);
    for (size_t i = 0; includes_freed && i < search.in_freed.len && found->len < search.max; i++)
        vec_push(found, search.in_freed.at[i]);
    vec_free(&search.in_freed);
}

static struct word_name from_field(char *holder, struct field_at field, uint64_t offset)
{
    bool is_pointer = field.type && field.type->form == TYPE_POINTER && field.offset == offset;
    return (struct word_name){holder, is_pointer ? type_target(field.type) : NULL,
                              field.is_in_library_type};
}

static struct word_name name_global(const struct graph *graph, uint64_t address)
{
    struct module *module = modules_find(graph->scope->modules, address);
    if (!module)
        return (struct word_name){.holder = text_copy("a global")};
    struct binary *binary = image_binary(graph->scope, module);
    struct debug_info *info = image_dwarf(graph->scope, module);
    uint64_t linked = address - module->bias;
    struct symbol symbol = {0};
    for (unsigned table_kind = 0; binary && table_kind < SYMTAB_KINDS; table_kind++) {
        struct symtab table = binary_symtab(binary, table_kind);
        symtab_lookup(&table, 1U << STT_OBJECT, &linked, 1, &symbol);
    }
    if (!symbol.name)
        return (struct word_name){.holder = text_format("%s+0x%llx", path_base(module->path),
                                                        (unsigned long long)linked)};
    AUTO_VEC piece_vec pieces = {0};
    const struct type *type =
        info ? type_of_variable(graph->types, info, linked, false, &pieces) : NULL;
    CLEANUP(field_at_free)
    struct field_at field = field_of_type(pieces.len == 1 ? type : NULL, linked - symbol.address);
    char *holder = demangle(symbol.name);
    runtimes_shorten_variable_name(holder);
    text_append(&holder, "", "%s", field.path);
    return from_field(holder, field, linked - symbol.address);
}

static struct word_name name_in_thread(const struct graph *graph, uint64_t address)
{
    const thread_vec *threads = &graph->scope->target->threads;
    const struct range *stacks = graph->stacks_in_use.at;
    for (size_t i = 0; i < MIN(threads->len, graph->stacks_in_use.len); i++)
        if (range_has(stacks[i], address))
            return (struct word_name){
                .holder = text_format("the stack of thread %d", threads->at[i].tid)};
    return (struct word_name){.holder = text_copy("a stack")};
}

struct word_name word_name(const struct paths *paths, struct found_word word)
{
    const struct graph *graph = paths->graph;
    if (word.place == WORD_IN_GLOBAL)
        return name_global(graph, word.address);
    if (word.place != WORD_IN_OBJECT)
        return name_in_thread(graph, word.address);
    uint64_t offset = word.address - index_range(&graph->index, word.object).start;
    CLEANUP(field_at_free) struct field_at field = field_of_object(graph, word.object, offset);
    return from_field(paths_join_fields(paths, paths->of_object[word.object], field.path), field,
                      offset);
}
