#include "suspects/shape.h"

enum { MAX_SEARCHED = 1 << 20 };
/* Unions and stale words make some differences between objects of one type, so one word in this
 * many may differ. */
enum { WORDS_PER_DIFFERENCE = 8 };

enum word_sort word_sort_of(const struct heap_scope *scope, const struct object_index *index,
                            uint64_t word)
{
    if (!word)
        return WORD_ZERO;
    if (index && index_find(index, word).size)
        return WORD_POINTER;
    if (scope && word < ADDRESS_LIMIT && modules_find(scope->modules, word))
        return WORD_CONSTANT;
    if (scope && word < ADDRESS_LIMIT && mappings_find(&scope->target->mappings, word))
        return WORD_POINTER;
    return word <= UINT32_MAX || -word <= UINT32_MAX ? WORD_NUMBER : WORD_DATA;
}

void object_words_read(struct object_words *words, const struct graph *graph, uint32_t object)
{
    struct range range = index_range(&graph->index, object);
    words->address = range.start;
    words->size = range.end - range.start;
    words->count = MIN(words->size / WORD, MAX_SHAPE_WORDS);
    if (!memory_read(graph->memory, range.start, words->at, words->count * WORD))
        words->count = 0;
}

static bool is_address(enum word_sort sort)
{
    return sort == WORD_POINTER || sort == WORD_CONSTANT;
}

bool shapes_are_alike(const struct graph *graph, const struct object_words *a,
                      const struct object_words *b, size_t max_words)
{
    size_t agreements = 0, differences = 0, pointers_of_a = 0, common_pointers = 0;
    for (size_t i = 0; i < MIN(MIN(a->count, b->count), max_words); i++) {
        enum word_sort of_a = word_sort_of(graph->scope, &graph->index, a->at[i]),
                       of_b = word_sort_of(graph->scope, &graph->index, b->at[i]);
        pointers_of_a += is_address(of_a);
        if (of_a == WORD_ZERO || of_b == WORD_ZERO)
            continue;
        if (is_address(of_a) != is_address(of_b))
            differences++;
        else
            agreements++;
        common_pointers += is_address(of_a) && is_address(of_b);
    }
    /* Otherwise a block of zeros, or of plain data, would be like any object. */
    bool lacks_pointers =
        pointers_of_a >= WORDS_PER_DIFFERENCE && 3 * common_pointers < pointers_of_a;
    return agreements && !lacks_pointers &&
           differences * WORDS_PER_DIFFERENCE <= agreements + differences;
}

struct pointer_search {
    struct range target;
    uint64_t found;
};

static bool find_pointer(void *context, uint64_t address, const uint64_t *words)
{
    struct pointer_search *search = context;
    if (range_has(search->target, words[0]))
        search->found = address;
    return !search->found;
}

uint32_t offset_of_pointer(const struct graph *graph, uint32_t source, uint32_t target)
{
    struct range range = index_range(&graph->index, source);
    struct pointer_search search = {.target = index_range(&graph->index, target)};
    range.end = MIN(range.end, range.start + MAX_SEARCHED);
    memory_scan(graph->memory, range, find_pointer, &search);
    return search.found ? (uint32_t)(search.found - range.start) : NONE;
}
