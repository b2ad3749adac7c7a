#include "graph/typing/reading.h"

#include "base/units.h"

enum { TAG_SHIFT = 48, MAX_TABLE_PADDING = 128, MAX_HEIGHT = 32 };

enum verdict pointer_verdict(struct typer *typer, uint64_t value)
{
    /* Rust's pointers to nothing hold their alignment. */
    if ((value <= PAGE && !(value & (value - 1))) || value == UINT64_MAX)
        return VERDICT_NEUTRAL;
    const struct mappings *mappings = &typer->graph->scope->target->mappings;
    if (range_has(typer->last_mapping, value))
        return VERDICT_GOOD;
    const struct mapping *mapping = mappings_find(mappings, value);
    if (mapping)
        typer->last_mapping = mapping->range;
    if (mapping || index_find(&typer->graph->index, value).size)
        return VERDICT_GOOD;
    return mappings_find(mappings, value % (1ULL << TAG_SHIFT)) ? VERDICT_NEUTRAL : VERDICT_BAD;
}

bool node_fits(const struct step *step, const struct reading *reading, struct slot slot,
               uint64_t address)
{
    uint64_t size = reading->offset + reading->stride;
    /* A node of a hash table may end with its hash. */
    return slot.object != NONE && slot.start == address && size <= slot.size &&
           (!reading->stride || slot_fits(slot, align_up(size, WORD)) ||
            (step->part_count > 1 && slot_fits(slot, align_up(size, WORD) + WORD)));
}

/* Each of these is asked only once the first part leads to a live object. */

static bool check_sequence(struct reading *reading, enum shape shape, unsigned known)
{
    const uint64_t *parts = reading->parts;
    uint64_t stride = reading->stride;
    bool is_range = shape == SHAPE_RANGE;
    if (!stride)
        return false;
    reading->length = is_range ? (parts[1] - parts[0]) / stride : parts[1];
    reading->capacity = is_range ? (parts[2] - parts[0]) / stride : parts[2];
    reading->lacks_length = !(known & 2) || (shape == SHAPE_RING && !(known & 8));
    reading->length = reading->lacks_length ? 0 : reading->length;
    if (!(known & 4))
        reading->capacity = reading->slot.size / stride;
    else if (is_range && (parts[2] - parts[0]) % stride)
        return false;
    return reading->length <= reading->capacity &&
           array_fits(0, reading->capacity, stride, reading->slot) &&
           (shape != SHAPE_RING || parts[3] <= reading->capacity);
}

static bool check_string(struct typer *typer, struct reading *reading, enum shape shape)
{
    struct slot slot = reading->slot;
    uint64_t stride = reading->stride, end;
    reading->length = reading->offset ? peek_word(&typer->peeker, slot.start) : reading->parts[1];
    reading->capacity = reading->offset              ? peek_word(&typer->peeker, slot.start + WORD)
                        : shape == SHAPE_LLVM_STRING ? reading->parts[2] - 2
                                                     : reading->parts[2];
    return reading->length <= reading->capacity && reading->capacity < slot.size &&
           array_fits(reading->offset, reading->capacity + 1, stride, slot) &&
           peek(&typer->peeker, reading->parts[0] + reading->length * stride, stride, &end) && !end;
}

/* The elements lie before the control bytes, the last first. */
static bool check_table(struct reading *reading)
{
    uint64_t before = reading->parts[0] - reading->slot.start, buckets = reading->parts[1] + 1,
             bytes;
    reading->length = reading->parts[2];
    reading->capacity = buckets;
    return buckets > 1 && !(buckets & (buckets - 1)) && reading->length <= buckets &&
           buckets <= reading->slot.size - before &&
           !__builtin_mul_overflow(buckets, reading->stride, &bytes) &&
           before - bytes < MAX_TABLE_PADDING;
}

static bool check_box(struct typer *typer, const struct step *step, struct reading *reading)
{
    if (step->is_dynamic) {
        const struct type *type = vtables_rust_type(&typer->vtables, reading->parts[1]);
        reading->element = type ? plan_of(&typer->planner, type) : NULL;
        reading->stride = type ? type->size : 0;
    }
    if (!reading->element)
        return modules_find(typer->graph->scope->modules, reading->parts[1]);
    reading->length = step->part_count > 1 && !step->is_dynamic ? reading->parts[1] : 1;
    reading->offset = align_up(step->container->header, type_alignment(reading->element->type));
    return array_fits(reading->offset, reading->length, reading->stride, reading->slot);
}

static bool check(struct typer *typer, const struct step *step, struct reading *reading,
                  unsigned known)
{
    const uint64_t *parts = reading->parts;
    struct slot slot = reading->slot;
    enum shape shape = step->container->shape;
    switch (shape) {
    case SHAPE_RANGE:
    case SHAPE_COUNTED:
    case SHAPE_RING:
        return check_sequence(reading, shape, known);
    case SHAPE_STRING:
    case SHAPE_LLVM_STRING:
    case SHAPE_OLD_STRING:
        return check_string(typer, reading, shape);
    case SHAPE_GNU_DEQUE:
        return reading->stride && array_fits(0, parts[1], WORD, slot);
    case SHAPE_LLVM_DEQUE:
        return reading->stride && parts[0] <= parts[1] && parts[1] <= parts[2] &&
               parts[2] <= slot.start + slot.size;
    case SHAPE_NODES:
        reading->offset = align_up(reading->offset, type_alignment(step->type));
        return node_fits(step, reading, slot, slot.start);
    case SHAPE_SWISS_TABLE:
        return check_table(reading);
    case SHAPE_B_TREE:
        return parts[1] < MAX_HEIGHT && reading->stride <= slot.size;
    case SHAPE_SHARED:
        return slot.size >= step->container->header &&
               modules_find(typer->graph->scope->modules, peek_word(&typer->peeker, slot.start));
    default:
        return check_box(typer, step, reading);
    }
}

struct reading container_read(struct typer *typer, struct step *step, uint64_t address)
{
    enum shape shape = step->container->shape;
    struct reading reading = {.stride = step->stride, .slot.object = NONE};
    unsigned known = 0;
    for (unsigned i = 0; i < step->part_count; i++)
        known |= (unsigned)peek(&typer->peeker, address + step->parts[i], WORD, &reading.parts[i])
                 << i;
    if (!step->container->is_text) {
        reading.element = plan_of(&typer->planner, step->type);
        reading.stride = reading.element->size;
    }
    if (shape == SHAPE_OLD_STRING || shape == SHAPE_NODES)
        reading.offset = step->container->header;
    /* The rest of a short string is its text. */
    if (!(known & 1) || (shape == SHAPE_LLVM_STRING && reading.parts[2] % 2 == 0) ||
        (shape > SHAPE_RING && known + 1 != 1U << step->part_count))
        return reading;
    uint64_t pointer = reading.parts[0];
    struct slot slot = index_find(&typer->graph->index, pointer);
    bool is_at_start = shape == SHAPE_SWISS_TABLE ||
                       pointer == slot.start + (shape == SHAPE_OLD_STRING ? reading.offset : 0);
    /* An empty list points at itself. */
    if (slot.object == NONE || !is_at_start || address - slot.start < slot.size) {
        reading.verdict =
            pointer_verdict(typer, pointer) == VERDICT_BAD ? VERDICT_BAD : VERDICT_NEUTRAL;
        return reading;
    }
    reading.slot = slot;
    reading.verdict = check(typer, step, &reading, known) ? VERDICT_GOOD
                      : step->owns                        ? VERDICT_BAD
                                                          : VERDICT_NEUTRAL;
    return reading;
}
