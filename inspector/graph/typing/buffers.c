#include "graph/typing/buffers.h"

#include "base/units.h"

enum { GNU_BLOCK = 512, LLVM_BLOCK = 4096, LLVM_MIN_IN_BLOCK = 16 };
enum { ITERATOR_BLOCK = 24, EMPTY_BUCKET = 0x80 };

static struct claim claim_of(struct typer *typer, struct step *step, struct slot slot,
                             struct source source, const char *suffix)
{
    struct identity model = {
        .is_text = step->is_text, .type = step->is_text ? NULL : step->type, .is_array = true};
    return (struct claim){slot, identity_of_part(typer, step, false, suffix, model), step->label,
                          RANK_OWNED, source};
}

/* The elements from `first` on are in use, and may wrap around to the start. */
struct occupancy {
    uint64_t capacity, first, length;
};

/* Rust's drain, extend and collect leave the length behind for as long as the caller's code runs.
 */
static bool may_be_in_mid_operation(struct typer *typer, const struct step *step,
                                    const struct reading *reading, struct slot slot)
{
    enum shape shape = step->container->shape;
    return (shape == SHAPE_COUNTED || shape == SHAPE_RING) && !step->is_text &&
           (reading->is_in_hand || slot_is_in_hand(typer, slot));
}

static void follow_buffer(struct typer *typer, struct step *step, const struct reading *reading,
                          struct claim claim, struct occupancy use)
{
    struct slot slot = claim.slot;
    enum outcome outcome = claim_buffer(typer, claim, use.length + (use.first << 32));
    if (!outcome || reading->lacks_length)
        return;
    uint64_t stride = reading->stride, start = slot.start + reading->offset,
             upper = MIN(use.length, use.capacity - use.first), wrapped = use.length - upper;
    if (outcome == CLAIM_GRANTED && !may_be_in_mid_operation(typer, step, reading, slot)) {
        /* A task can wait inside the drain of a ring, and has no pointer into its buffer then. */
        bool is_at_rest = step->container->shape != SHAPE_RING;
        claim_unused(typer, slot,
                     (struct range){start + wrapped * stride, start + use.first * stride},
                     is_at_rest);
        claim_unused(typer, slot,
                     (struct range){start + (use.first + upper) * stride, slot.start + slot.size},
                     is_at_rest);
    }
    if (outcome == CLAIM_GRANTED)
        claim_spare(typer, slot, (use.capacity - use.length) * stride);
    if (!reading->element)
        return;
    struct source inside = source_within(slot, step, claim.source);
    claim_values(typer,
                 (struct values){start + use.first * stride, upper, reading->element, inside});
    claim_values(typer, (struct values){start, wrapped, reading->element, inside});
}

void sequence_follow(struct typer *typer, struct step *step, uint64_t address,
                     const struct reading *reading, struct source source)
{
    uint64_t first = step->container->shape == SHAPE_RING ? reading->parts[3] : 0;
    follow_buffer(typer, step, reading, claim_of(typer, step, reading->slot, source, ""),
                  (struct occupancy){reading->capacity, first, reading->length});
    /* The ends of a vector do not point at the object that happens to follow its buffer. */
    uint64_t end = reading->slot.start + reading->slot.size;
    for (size_t i = 1; step->container->shape == SHAPE_RANGE && i < step->part_count; i++)
        if (reading->parts[i] == end && !source.is_doubtful)
            claim_dead_words(
                typer, (struct range){address + step->parts[i], address + step->parts[i] + WORD},
                true);
}

/* Its blocks are those in `blocks` of its map. Elements are counted from the first of those. */
struct deque {
    struct range blocks;
    uint64_t in_a_block, first, length;
};

static struct deque read_gnu_deque(struct typer *typer, const struct step *step, uint64_t address,
                                   const struct reading *reading)
{
    struct peeker *peeker = &typer->peeker;
    struct deque deque = {{peek_word(peeker, address + step->parts[2] + ITERATOR_BLOCK),
                           peek_word(peeker, address + step->parts[3] + ITERATOR_BLOCK) + WORD},
                          .in_a_block = MAX(GNU_BLOCK / reading->stride, 1)};
    uint64_t last =
        (reading->parts[3] - peek_word(peeker, deque.blocks.end - WORD)) / reading->stride;
    deque.first = (reading->parts[2] - peek_word(peeker, deque.blocks.start)) / reading->stride;
    deque.length = ((deque.blocks.end - deque.blocks.start) / WORD - 1) * deque.in_a_block + last -
                   deque.first;
    return deque;
}

void deque_follow(struct typer *typer, struct step *step, uint64_t address,
                  const struct reading *reading, struct source source)
{
    struct slot map = reading->slot;
    struct deque deque = step->container->shape == SHAPE_GNU_DEQUE
                             ? read_gnu_deque(typer, step, address, reading)
                             : (struct deque){{reading->parts[1], reading->parts[2]},
                                              MAX(LLVM_BLOCK / reading->stride, LLVM_MIN_IN_BLOCK),
                                              reading->parts[3],
                                              reading->parts[4]};
    uint64_t room = (deque.blocks.end - deque.blocks.start) / WORD * deque.in_a_block;
    if (deque.blocks.start < map.start || deque.blocks.start > deque.blocks.end ||
        deque.blocks.end > map.start + map.size || deque.first > room ||
        deque.length > room - deque.first)
        return;
    struct claim claim = {map, identity_of_part(typer, step, true, " map", (struct identity){0}),
                          step->label, RANK_OWNED, source};
    enum outcome outcome = claim_buffer(typer, claim, deque.length);
    if (outcome == CLAIM_GRANTED) {
        claim_unused(typer, map, (struct range){map.start, deque.blocks.start},
                     !reading->is_in_hand);
        claim_unused(typer, map, (struct range){deque.blocks.end, map.start + map.size},
                     !reading->is_in_hand);
    }
    source.holder = map.object;
    for (uint64_t at = deque.blocks.start, index = 0; outcome && at < deque.blocks.end;
         at += WORD, index += deque.in_a_block) {
        uint64_t start = peek_word(&typer->peeker, at), next = index + deque.in_a_block,
                 first = MIN(MAX(deque.first, index), next),
                 end = MIN(MAX(deque.first + deque.length, index), next);
        struct slot block = index_find(&typer->graph->index, start);
        if (block.object != NONE && block.start == start &&
            array_fits(0, deque.in_a_block, reading->stride, block))
            follow_buffer(typer, step, reading, claim_of(typer, step, block, source, " block"),
                          (struct occupancy){deque.in_a_block, first - index, end - first});
    }
}

static bool is_full(struct typer *typer, const struct reading *reading, uint64_t bucket)
{
    uint64_t control;
    return peek(&typer->peeker, reading->parts[0] + bucket, 1, &control) &&
           !(control & EMPTY_BUCKET);
}

void swiss_table_follow(struct typer *typer, struct step *step, const struct reading *reading,
                        struct source source)
{
    struct slot slot = reading->slot;
    struct claim claim = {slot, identity_of_part(typer, step, false, "", (struct identity){0}),
                          step->label, RANK_OWNED, source};
    /* The control bytes tell what is in use, whatever a stale copy of the length says. */
    if (!claim_buffer(typer, claim, 0))
        return;
    claim_spare(typer, slot, (reading->capacity - reading->length) * reading->stride);
    for (uint64_t first = 0, end; reading->element->steps.len && first < reading->capacity;
         first = end) {
        bool is_used = is_full(typer, reading, first);
        for (end = first + 1; end < reading->capacity && is_full(typer, reading, end) == is_used;)
            end++;
        struct range run = {reading->parts[0] - end * reading->stride,
                            reading->parts[0] - first * reading->stride};
        if (is_used)
            claim_values(typer, (struct values){run.start, end - first, reading->element,
                                                source_within(slot, step, source)});
        else
            claim_unused(typer, slot, run, true);
    }
}
