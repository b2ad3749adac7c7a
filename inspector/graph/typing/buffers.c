#include "graph/typing/buffers.h"

#include "base/units.h"

/* A SwissTable's control byte has this bit if its bucket is empty or deleted. */
enum { EMPTY_BUCKET = 0x80 };

static struct claim claim_of(struct typer *typer, struct step *step, struct slot slot,
                             struct source source, const char *suffix)
{
    struct type_info model = {
        .is_text = step->is_text, .type = step->is_text ? NULL : step->type, .is_array = true};
    return (struct claim){slot, type_info_of_part(typer, step, false, suffix, model), step->label,
                          RANK_OWNED, source};
}

/* The elements from `first` on are in use, and may wrap around to the start. */
struct occupancy {
    uint64_t capacity, first, length;
};

/* Its elements may then lie anywhere in the buffer, so no word of that is called stale. */
static bool may_be_in_mid_operation(struct typer *typer, const struct step *step,
                                    const struct container_state *state, struct slot slot)
{
    return step->container->length_may_lag && !step->is_text &&
           (state->is_busy || slot_is_busy(typer, slot));
}

static void follow_buffer(struct typer *typer, struct step *step,
                          const struct container_state *state, struct claim claim,
                          struct occupancy use)
{
    struct slot slot = claim.slot;
    enum outcome outcome = claim_buffer(typer, claim, use.length + (use.first << 32));
    if (!outcome || state->lacks_length)
        return;
    uint64_t stride = state->stride, start = slot.start + state->offset,
             upper = MIN(use.length, use.capacity - use.first), wrapped = use.length - upper;
    if (outcome == CLAIM_GRANTED && !may_be_in_mid_operation(typer, step, state, slot)) {
        bool is_at_rest = !step->container->may_be_suspended;
        claim_unused(typer, slot,
                     (struct range){start + wrapped * stride, start + use.first * stride},
                     is_at_rest);
        claim_unused(typer, slot,
                     (struct range){start + (use.first + upper) * stride, slot.start + slot.size},
                     is_at_rest);
    }
    if (outcome == CLAIM_GRANTED)
        claim_spare(typer, slot, (use.capacity - use.length) * stride);
    if (!state->element)
        return;
    struct source inside = source_within(slot, step, claim.source);
    claim_values(typer, (struct values){start + use.first * stride, upper, state->element, inside});
    claim_values(typer, (struct values){start, wrapped, state->element, inside});
}

void sequence_follow(struct typer *typer, struct step *step, uint64_t address,
                     const struct container_state *state, struct source source)
{
    uint64_t first = step->container->shape == SHAPE_RING ? state->parts[3] : 0;
    follow_buffer(typer, step, state, claim_of(typer, step, state->slot, source, ""),
                  (struct occupancy){state->capacity, first, state->length});
    /* The ends of a vector do not point at the object that happens to follow its buffer. */
    uint64_t end = state->slot.start + state->slot.size;
    for (size_t i = 1; step->container->shape == SHAPE_RANGE && i < step->part_count; i++)
        if (state->parts[i] == end && !source.is_doubtful)
            claim_stale_words(
                typer, (struct range){address + step->parts[i], address + step->parts[i] + WORD},
                true);
}

/* The blocks of a deque are those that the range `blocks` of its map points to. Elements are
 * counted from the start of the first of those. */
struct deque {
    struct range blocks;
    uint64_t in_a_block, first, length;
};

static uint64_t elements_in_a_block(const struct step *step, const struct container_state *state)
{
    return MAX(step->container->block_bytes / state->stride, step->container->min_in_block);
}

static struct deque read_iterator_deque(struct typer *typer, const struct step *step,
                                        uint64_t address, const struct container_state *state)
{
    struct read_cache *cache = &typer->cache;
    struct deque deque = {
        {cache_word(cache, address + step->parts[2] + step->container->map_link),
         cache_word(cache, address + step->parts[3] + step->container->map_link) + WORD},
        .in_a_block = elements_in_a_block(step, state)};
    uint64_t last = (state->parts[3] - cache_word(cache, deque.blocks.end - WORD)) / state->stride;
    deque.first = (state->parts[2] - cache_word(cache, deque.blocks.start)) / state->stride;
    deque.length = ((deque.blocks.end - deque.blocks.start) / WORD - 1) * deque.in_a_block + last -
                   deque.first;
    return deque;
}

void deque_follow(struct typer *typer, struct step *step, uint64_t address,
                  const struct container_state *state, struct source source)
{
    struct slot map = state->slot;
    struct deque deque = step->container->shape == SHAPE_ITERATOR_DEQUE
                             ? read_iterator_deque(typer, step, address, state)
                             : (struct deque){{state->parts[1], state->parts[2]},
                                              elements_in_a_block(step, state),
                                              state->parts[3],
                                              state->parts[4]};
    uint64_t space = (deque.blocks.end - deque.blocks.start) / WORD * deque.in_a_block;
    if (deque.blocks.start < map.start || deque.blocks.start > deque.blocks.end ||
        deque.blocks.end > map.start + map.size || deque.first > space ||
        deque.length > space - deque.first)
        return;
    struct claim claim = {map, type_info_of_part(typer, step, true, " map", (struct type_info){0}),
                          step->label, RANK_OWNED, source};
    enum outcome outcome = claim_buffer(typer, claim, deque.length);
    if (outcome == CLAIM_GRANTED) {
        claim_unused(typer, map, (struct range){map.start, deque.blocks.start}, !state->is_busy);
        claim_unused(typer, map, (struct range){deque.blocks.end, map.start + map.size},
                     !state->is_busy);
    }
    source.holder = map.object;
    for (uint64_t at = deque.blocks.start, index = 0; outcome && at < deque.blocks.end;
         at += WORD, index += deque.in_a_block) {
        uint64_t start = cache_word(&typer->cache, at), next = index + deque.in_a_block,
                 first = MIN(MAX(deque.first, index), next),
                 end = MIN(MAX(deque.first + deque.length, index), next);
        struct slot block = index_find(&typer->graph->index, start);
        if (block.object != NONE && block.start == start &&
            array_fits(0, deque.in_a_block, state->stride, block))
            follow_buffer(typer, step, state, claim_of(typer, step, block, source, " block"),
                          (struct occupancy){deque.in_a_block, first - index, end - first});
    }
}

static bool is_full(struct typer *typer, const struct container_state *state, uint64_t bucket)
{
    uint64_t control;
    return cache_uint(&typer->cache, state->parts[0] + bucket, 1, &control) &&
           !(control & EMPTY_BUCKET);
}

void swiss_table_follow(struct typer *typer, struct step *step, const struct container_state *state,
                        struct source source)
{
    struct slot slot = state->slot;
    struct claim claim = {slot, type_info_of_part(typer, step, false, "", (struct type_info){0}),
                          step->label, RANK_OWNED, source};
    /* The control bytes tell what is in use, whatever a stale copy of the length says. */
    if (!claim_buffer(typer, claim, 0))
        return;
    claim_spare(typer, slot, (state->capacity - state->length) * state->stride);
    for (uint64_t first = 0, end; state->element->steps.len && first < state->capacity;
         first = end) {
        bool is_used = is_full(typer, state, first);
        for (end = first + 1; end < state->capacity && is_full(typer, state, end) == is_used;)
            end++;
        struct range run = {state->parts[0] - end * state->stride,
                            state->parts[0] - first * state->stride};
        if (is_used)
            claim_values(typer, (struct values){run.start, end - first, state->element,
                                                source_within(slot, step, source)});
        else
            claim_unused(typer, slot, run, true);
    }
}
