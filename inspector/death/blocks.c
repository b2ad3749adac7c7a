#include "death/blocks.h"

#include "base/sort.h"
#include "base/units.h"
#include "graph/fields.h"
#include "heap/allocator.h"
#include "unwind/frames/locals.h"
#include "unwind/names/type_names.h"

enum { MAX_WORDS = 64, FRAMES_SEARCHED = 4, MAX_NESTING = 32 };

struct located_block block_locate(const struct block_source *source, uint64_t address,
                                  uint64_t base)
{
    const struct graph *graph = source->paths->graph;
    struct slot slot = index_find(&graph->index, address);
    struct range range = {slot.start, slot.start + slot.size};
    if (slot.object != NONE)
        return (struct located_block){BLOCK_LIVE, range, true, slot.object};
    if (slot.size && sorted_has(&graph->index.own, slot.start))
        return (struct located_block){0};
    bool is_exact = slot.size && (!slot.span->has_boundary_tags || slot.span->is_packed);
    struct place place;
    if (!slot.size) {
        if (!heaps_locate(source->heaps, graph->memory, address, &place) || place.is_doubtful ||
            (place.kind != PLACE_FREE && place.kind != PLACE_CACHE))
            return (struct located_block){0};
        range = place.range;
    }
    bool has_base = range_has(range, base) && base <= address;
    if (is_exact && (!has_base || base == range.start || !slot.span->has_boundary_tags))
        return (struct located_block){BLOCK_FREED, range, true, NONE};
    return (struct located_block){
        BLOCK_FREED, {has_base ? base : address, address + WORD}, false, NONE};
}

/* A pointer to the start of the block. */
struct claim_on_block {
    const char *holder; /* null for a variable of the thread that died */
    const struct type *type;
    bool is_container, is_of_thread;
};
typedef VEC(struct claim_on_block) claim_vec;

static void add_variables(const struct block_source *source, const struct named_frame *frame,
                          uint64_t start, claim_vec *claims)
{
    const struct graph *graph = source->paths->graph;
    struct debug_info *info = image_dwarf(graph->scope, frame->module);
    if (!info)
        return;
    CLEANUP(locals_close) struct locals *locals = locals_open();
    AUTO_VEC local_vec found = {0};
    locals_find(locals, info, frame->state.address - frame->module->bias, graph->memory,
                &frame->state, &found);
    vec_each (local, &found) {
        const struct type *type = type_of_entry(graph->types, info, local->variable);
        uint64_t value =
            local->range.start ? memory_pointer(graph->memory, local->range.start) : local->value;
        if (type->form == TYPE_POINTER && value == start && type_target(type)->form == TYPE_STRUCT)
            vec_push(claims, {.type = type_target(type), .is_of_thread = true});
    }
}

static claim_vec list_claims(const struct block_source *source, struct range range)
{
    claim_vec claims = {0};
    AUTO_VEC found_word_vec words = {0};
    word_search(source->paths->graph, &(range_vec){&range, 1, 1}, false, MAX_WORDS, &words);
    /* Those that point at its start come first, and only they say what it is. */
    for (int is_inside = 0; is_inside < 2; is_inside++) {
        vec_each (word, &words) {
            if ((word->value != range.start) != is_inside || range_has(range, word->address))
                continue;
            struct word_name name = word_name(source->paths, *word);
            bool is_typed = !is_inside && name.pointee && name.pointee->size;
            vec_push(&claims,
                     {intern_take(source->strings, name.holder), is_typed ? name.pointee : NULL,
                      name.is_in_library_type, word->place == WORD_IN_THREAD});
        }
    }
    const struct dying_stack *stack = source->stack;
    size_t own = stack ? dying_stack_first_own(stack) : 0;
    for (size_t i = own; stack && i < MIN(own + FRAMES_SEARCHED, stack->frames.len); i++)
        add_variables(source, &stack->frames.at[i], range.start, &claims);
    return claims;
}

static bool begins_with(const struct type *type, const struct type *start, unsigned depth)
{
    if (type_names_agree(type_name(type), type_name(start)))
        return true;
    vec_each (member, type_members(type))
        if (!member->offset && depth < MAX_NESTING && begins_with(member->type, start, depth + 1))
            return true;
    return type->form == TYPE_ARRAY && depth < MAX_NESTING &&
           begins_with(type_target(type), start, depth + 1);
}

/* C code often takes a struct for another that starts with the same fields. */
static bool start_alike(const struct type *a, const struct type *b)
{
    const member_vec *of_a = type_members(a), *of_b = type_members(b);
    return of_a->len && of_b->len && of_a->at->type->form == TYPE_STRUCT &&
           type_names_agree(type_name(of_a->at->type), type_name(of_b->at->type));
}

static enum rivalry rivalry_of(const struct claim_on_block *a, const struct claim_on_block *b)
{
    if (!a->type || !b->type || a->type->form != TYPE_STRUCT)
        return RIVALRY_NONE;
    if (b->type->form < TYPE_STRUCT)
        return b->is_container ? RIVALRY_OF_TYPES : RIVALRY_OF_PLAIN_DATA;
    return begins_with(a->type, b->type, 0) || begins_with(b->type, a->type, 0) ||
                   start_alike(a->type, b->type)
               ? RIVALRY_NONE
               : RIVALRY_OF_TYPES;
}

static const char *name_of(const struct block_source *source, const struct type *type)
{
    return type ? intern_take(source->strings, type_name_tidy(type_name(type))) : NULL;
}

static void add_owner(const struct block_source *source, struct block *block,
                      const struct claim_on_block *claim)
{
    for (size_t i = 0; i < block->owner_count; i++)
        if (block->owners[i].holder == claim->holder)
            return;
    if (claim->holder && block->owner_count < MAX_OWNERS)
        block->owners[block->owner_count++] =
            (struct block_owner){claim->holder, name_of(source, claim->type), claim->is_of_thread};
}

/* The thread that died says best what the block was meant to be. Failing that, it is the struct
 * that has a pointer in the place that the thread read. */
static const struct type *choose_type(const claim_vec *claims, uint64_t offset)
{
    const struct type *best = NULL;
    int best_score = 0;
    vec_each (claim, claims) {
        if (!claim->type || claim->type->form != TYPE_STRUCT)
            continue;
        CLEANUP(field_at_free) struct field_at field = field_of_type(claim->type, offset);
        int score = 1 + 2 * claim->is_of_thread + (field.type && field.type->form == TYPE_POINTER);
        best = score > best_score ? claim->type : best;
        best_score = MAX(best_score, score);
    }
    return best;
}

static void describe_by_claims(const struct block_source *source, struct described_block *described,
                               uint64_t focus)
{
    struct block *block = &described->block;
    enum rivalry *rivalry = &described->rivalry;
    AUTO_VEC claim_vec claims = list_claims(source, block->range);
    const struct type *type = choose_type(&claims, focus - block->range.start);
    const struct claim_on_block *rival = NULL;
    vec_each (claim, &claims) {
        enum rivalry found = rivalry_of(&(struct claim_on_block){.type = type}, claim);
        rival = found > *rivalry ? claim : rival;
        *rivalry = MAX(*rivalry, found);
    }
    if (type) {
        CLEANUP(field_at_free)
        struct field_at field = field_of_type(type, focus - block->range.start);
        described->type = type;
        block->type = name_of(source, type);
        block->field = focus && *field.path ? intern_copy(source->strings, field.path) : NULL;
    }
    vec_each (claim, &claims)
        if (type && claim->type && !block->owner_count &&
            name_of(source, claim->type) == block->type)
            add_owner(source, block, claim);
    if (rival)
        add_owner(source, block, rival);
    vec_each (claim, &claims)
        if (!claim->is_of_thread || !block->owner_count)
            add_owner(source, block, claim);
}

static void describe_by_graph(const struct block_source *source, struct block *block,
                              uint32_t object, uint64_t focus)
{
    const struct graph *graph = source->paths->graph;
    const struct type_info *info = graph_type_info(graph, object);
    CLEANUP(field_at_free)
    struct field_at field = field_of_object(graph, object, focus - block->range.start);
    if (info->name && info->evidence != EVIDENCE_LIKENESS)
        block->type = intern_copy(source->strings, classes_text(&graph->classes, info->name));
    block->field =
        focus && block->type && *field.path ? intern_copy(source->strings, field.path) : NULL;
    const struct origin *origin = origins_find(source->origins, object);
    if (origin)
        block->site =
            intern_copy(source->strings,
                        names_text(&source->origins->names,
                                   origins_stack_from_site(source->origins, origin->sample).at[0]));
}

struct described_block block_describe(const struct block_source *source,
                                      struct located_block located, uint64_t focus)
{
    const struct paths *paths = source->paths;
    struct described_block described = {
        .block = {.range = located.range, .is_size_known = located.is_exact}};
    struct block *block = &described.block;
    if (located.state == BLOCK_LIVE)
        describe_by_graph(source, block, located.object, focus);
    const struct block by_graph = *block;
    /* A block whose pointers are overwritten gets no type in the graph. */
    describe_by_claims(source, &described, focus);
    if (located.state != BLOCK_LIVE || described.rivalry)
        return described;
    /* A vtable knows a derived class, where the pointers know only its base. */
    if (graph_type_info(paths->graph, located.object)->evidence == EVIDENCE_VTABLE &&
        by_graph.type) {
        block->type = by_graph.type;
        block->field = by_graph.field ? by_graph.field : block->field;
    }
    uint32_t node = paths->of_object[located.object];
    if (!block->owner_count && paths->nodes.at[node].class < ROOT_MAPPING)
        block->owners[block->owner_count++].holder =
            intern_take(source->strings, paths_join_fields(paths, node, ""));
    return described;
}

uint64_t block_end_of_array(const struct described_block *described, uint64_t address)
{
    uint64_t start = described->block.range.start;
    CLEANUP(field_at_free) struct field_at field = field_of_type(described->type, address - start);
    return field.type && field.type->form == TYPE_ARRAY && field.type->size
               ? start + field.offset + field.type->size
               : 0;
}
