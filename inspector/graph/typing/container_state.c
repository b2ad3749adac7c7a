#include "graph/typing/container_state.h"

#include "base/units.h"

/* A pointer may have a tag above its 48 bits. A table's elements are padded to their alignment, and
 * no B-tree that fits in memory is anywhere near MAX_HEIGHT. */
enum { TAG_SHIFT = 48, MAX_TABLE_PADDING = 128, MAX_HEIGHT = 32 };
/* An optimizer may do away with parts of a local container. These bits say which could be read. */
enum { KNOWS_START = 1, KNOWS_LENGTH = 2, KNOWS_CAPACITY = 4, KNOWS_FIRST_INDEX = 8 };

enum validity pointer_validity(const struct graph *graph, struct range *last_mapping,
                               uint64_t value)
{
    /* Rust's pointers to nothing hold their alignment. */
    if ((value <= PAGE && !(value & (value - 1))) || value == UINT64_MAX)
        return VALIDITY_NEUTRAL;
    if (range_has(*last_mapping, value) ||
        (range_has(graph->index.extent, value) && index_near(&graph->index, value)))
        return VALIDITY_GOOD;
    const struct mappings *mappings = &graph->scope->target->mappings;
    const struct mapping *mapping = mappings_find(mappings, value);
    if (mapping) {
        *last_mapping = mapping->range;
        return VALIDITY_GOOD;
    }
    return mappings_find(mappings, value % (1ULL << TAG_SHIFT)) ? VALIDITY_NEUTRAL : VALIDITY_BAD;
}

bool node_fits(const struct step *step, const struct container_state *state, struct slot slot,
               uint64_t address)
{
    uint64_t size = state->offset + state->stride;
    /* A node of a hash table may end with its hash. */
    return slot.object != NONE && slot.start == address && size <= slot.size &&
           (!state->stride || slot_fits(slot, align_up(size, WORD)) ||
            (step->part_count > 1 && slot_fits(slot, align_up(size, WORD) + WORD)));
}

/* Each of the checks below is made only once the first part leads to a live object. */

static bool check_sequence(struct container_state *state, enum shape shape, unsigned known)
{
    const uint64_t *parts = state->parts;
    uint64_t stride = state->stride;
    bool is_range = shape == SHAPE_RANGE;
    if (!stride)
        return false;
    struct sequence sequence = sequence_decode(shape, parts, stride);
    state->capacity = sequence.capacity;
    state->lacks_length =
        !(known & KNOWS_LENGTH) || (shape == SHAPE_RING && !(known & KNOWS_FIRST_INDEX));
    state->length = state->lacks_length ? 0 : sequence.length;
    if (!(known & KNOWS_CAPACITY))
        state->capacity = state->slot.size / stride;
    else if (is_range && (parts[2] - parts[0]) % stride)
        return false;
    return state->length <= state->capacity &&
           array_fits(0, state->capacity, stride, state->slot) &&
           (shape != SHAPE_RING || parts[3] <= state->capacity);
}

static bool check_string(struct typer *typer, struct container_state *state, enum shape shape)
{
    struct slot slot = state->slot;
    uint64_t stride = state->stride, end;
    if (shape == SHAPE_PREFIXED_STRING) {
        state->parts[1] = cache_word(&typer->cache, slot.start);
        state->parts[2] = cache_word(&typer->cache, slot.start + WORD);
    }
    struct sequence text = sequence_decode(shape, state->parts, stride);
    state->length = text.length;
    state->capacity = text.capacity;
    return state->length <= state->capacity && state->capacity < slot.size &&
           array_fits(state->offset, state->capacity + 1, stride, slot) &&
           cache_uint(&typer->cache, state->parts[0] + state->length * stride, stride, &end) &&
           !end;
}

/* The elements lie before the control bytes, the last first. */
static bool check_table(struct container_state *state)
{
    uint64_t before = state->parts[0] - state->slot.start, buckets = state->parts[1] + 1, bytes;
    state->length = state->parts[2];
    state->capacity = buckets;
    return buckets > 1 && !(buckets & (buckets - 1)) && state->length <= buckets &&
           buckets <= state->slot.size - before &&
           !__builtin_mul_overflow(buckets, state->stride, &bytes) &&
           before - bytes < MAX_TABLE_PADDING;
}

static bool check_box(struct typer *typer, const struct step *step, struct container_state *state)
{
    if (step->is_dynamic) {
        const struct type *type = vtables_wide_type(&typer->vtables, state->parts[1]);
        state->element = type ? plan_of(&typer->planner, type) : NULL;
        state->stride = type ? type->size : 0;
    }
    if (!state->element)
        return modules_find(typer->graph->scope->modules, state->parts[1]);
    state->length = step->part_count > 1 && !step->is_dynamic ? state->parts[1] : 1;
    state->offset = align_up(step->container->header, type_alignment(state->element->type));
    return array_fits(state->offset, state->length, state->stride, state->slot);
}

static bool check(struct typer *typer, const struct step *step, struct container_state *state,
                  unsigned known)
{
    const uint64_t *parts = state->parts;
    struct slot slot = state->slot;
    enum shape shape = step->container->shape;
    switch (shape) {
    case SHAPE_RANGE:
    case SHAPE_COUNTED:
    case SHAPE_RING:
        return check_sequence(state, shape, known);
    case SHAPE_STRING:
    case SHAPE_FLAGGED_STRING:
    case SHAPE_PREFIXED_STRING:
        return check_string(typer, state, shape);
    case SHAPE_ITERATOR_DEQUE:
        return state->stride && array_fits(0, parts[1], WORD, slot);
    case SHAPE_INDEXED_DEQUE:
        return state->stride && parts[0] <= parts[1] && parts[1] <= parts[2] &&
               parts[2] <= slot.start + slot.size;
    case SHAPE_NODES:
        state->offset = align_up(state->offset, type_alignment(step->type));
        return node_fits(step, state, slot, slot.start);
    case SHAPE_SWISS_TABLE:
        return check_table(state);
    case SHAPE_B_TREE:
        return parts[1] < MAX_HEIGHT && state->stride <= slot.size;
    case SHAPE_SHARED:
        return slot.size >= step->container->header &&
               modules_find(typer->graph->scope->modules, cache_word(&typer->cache, slot.start));
    default:
        return check_box(typer, step, state);
    }
}

struct container_state container_read(struct typer *typer, struct step *step, uint64_t address)
{
    enum shape shape = step->container->shape;
    struct container_state state = {.stride = step->stride, .slot.object = NONE};
    unsigned known = 0;
    for (unsigned i = 0; i < step->part_count; i++)
        known |=
            (unsigned)cache_uint(&typer->cache, address + step->parts[i], WORD, &state.parts[i])
            << i;
    if (!step->container->is_text) {
        state.element = plan_of(&typer->planner, step->type);
        state.stride = state.element->size;
    }
    if (shape == SHAPE_PREFIXED_STRING || shape == SHAPE_NODES)
        state.offset = step->container->header;
    bool may_lack_parts = shape == SHAPE_RANGE || shape == SHAPE_COUNTED || shape == SHAPE_RING;
    if (!(known & KNOWS_START) ||
        (shape == SHAPE_FLAGGED_STRING && sequence_decode(shape, state.parts, 1).is_inline) ||
        (!may_lack_parts && known + 1 != 1U << step->part_count))
        return state;
    uint64_t pointer = state.parts[0];
    struct slot slot = index_find(&typer->graph->index, pointer);
    bool is_at_start = shape == SHAPE_SWISS_TABLE ||
                       pointer == slot.start + (shape == SHAPE_PREFIXED_STRING ? state.offset : 0);
    /* An empty list points at itself. */
    if (slot.object == NONE || !is_at_start || address - slot.start < slot.size) {
        state.validity =
            pointer_validity(typer->graph, &typer->last_mapping, pointer) == VALIDITY_BAD
                ? VALIDITY_BAD
                : VALIDITY_NEUTRAL;
        return state;
    }
    state.slot = slot;
    state.validity = check(typer, step, &state, known) ? VALIDITY_GOOD
                     : step->owns                      ? VALIDITY_BAD
                                                       : VALIDITY_NEUTRAL;
    return state;
}
