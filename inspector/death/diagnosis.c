#include "death/diagnosis.h"

#include "base/units.h"
#include "death/heap_check.h"
#include "death/overrun.h"

enum {
    /* A smaller value is too common for a search to tell which word it was read from. */
    MIN_DISTINCT_VALUE = 1 << 16,
    /* Each word that has the value costs a pass over the heap. */
    MAX_WORDS_TRIED = 8,
    /* An allocator keeps a pointer to a header of this size before the object. */
    HEADER_BYTES = 16,
};

struct diagnosis {
    struct death *death;
    const struct examination *examination;
    struct block_source source;
    const struct graph *graph;
    const struct heap_check *check;
};

static bool conclude(struct diagnosis *self, enum death_kind kind, bool is_guess)
{
    self->death->kind = kind;
    self->death->is_guess = is_guess;
    return true;
}

static bool blame_damage(struct diagnosis *self, const struct damage_report *damage)
{
    struct death *death = self->death;
    if (!damage->block.range.end)
        return false;
    death->damage = damage;
    if (damage->is_block_live) {
        death->culprit = damage->block;
        death->overrun = damage->overrun;
        return conclude(self, DEATH_OVERFLOW, !damage->overrun);
    }
    death->block = damage->block;
    return conclude(
        self, damage->kind == DAMAGE_FREED_TWICE ? DEATH_DOUBLE_FREE : DEATH_USE_AFTER_FREE, true);
}

static const struct damage_report *damage_around(const struct diagnosis *self, uint64_t address)
{
    vec_each (damage, &self->check->damage)
        if (range_has(damage->skipped, address))
            return damage;
    return NULL;
}

static bool blame_freed(struct diagnosis *self, struct load load, bool is_guess)
{
    struct located_block located = block_locate(&self->source, load.address, load.base);
    if (located.state != BLOCK_FREED)
        return false;
    struct block block = block_describe(&self->source, located, load.address).block;
    if (is_guess && !block.owner_count && !block.type)
        return false;
    self->death->block = block;
    return conclude(self, DEATH_USE_AFTER_FREE, is_guess);
}

static bool blame_overflow(struct diagnosis *self, struct located_block culprit,
                           struct run_of_bytes run)
{
    self->death->culprit = block_describe(&self->source, culprit, run_first_sure(run)).block;
    self->death->overrun = run.kind;
    return conclude(self, DEATH_OVERFLOW, true);
}

/* The bad pointer itself was read from this word. */
static bool blame_live(struct diagnosis *self, uint64_t address)
{
    struct located_block victim = block_locate(&self->source, address, 0);
    if (victim.state != BLOCK_LIVE || address % WORD)
        return false;
    struct death *death = self->death;
    struct described_block described = block_describe(&self->source, victim, address);
    death->block = described.block;
    death->has_rivals = described.rivalry != RIVALRY_NONE;
    if (described.rivalry == RIVALRY_OF_TYPES)
        return conclude(self, DEATH_REUSED, true);

    struct run_of_bytes run = overrun_before(self->graph->memory, address);
    struct located_block origin =
        run.kind ? block_locate(&self->source, run_first_sure(run), 0) : victim;
    if (origin.state == BLOCK_LIVE && origin.object != victim.object &&
        run.start + MIN_RUN_BEFORE_END <= origin.range.end)
        return blame_overflow(self, origin, run);
    /* A pointer to characters is no rival of a struct that starts with an array of them. */
    if (described.rivalry && !block_end_of_array(&described, victim.range.start))
        return conclude(self, DEATH_REUSED, true);
    uint64_t end =
        run.kind ? block_end_of_array(&described, MAX(run_first_sure(run), victim.range.start)) : 0;
    if (end && end <= address && run.start + WORD <= end && !described.rivalry)
        return blame_overflow(self, victim, run);
    bool is_all_text =
        death->is_text && (address == victim.range.start ||
                           (run.kind == OVERRUN_TEXT && run.start <= victim.range.start));
    return (is_all_text || described.rivalry) && conclude(self, DEATH_REUSED, true);
}

static bool blame_word(struct diagnosis *self, struct load load, bool is_guess)
{
    const struct damage_report *damage = damage_around(self, load.address);
    return damage ? blame_damage(self, damage)
                  : blame_freed(self, load, is_guess) || blame_live(self, load.address);
}

/* Where the instructions do not show which word had the pointer, its value may. */
static bool blame_by_value(struct diagnosis *self, uint64_t value)
{
    AUTO_VEC found_word_vec words = {0};
    if (value < MIN_DISTINCT_VALUE || value == UINT64_MAX)
        return false;
    word_search(self->graph, &(range_vec){&(struct range){value, value + 1}, 1, 1}, true,
                MAX_WORDS_TRIED, &words);
    vec_each (damage, &self->check->damage)
        for (uint64_t at = damage->skipped.start;
             at < MIN(damage->skipped.end, damage->skipped.start + PAGE); at += WORD)
            if (memory_pointer(self->graph->memory, at) == value && blame_damage(self, damage))
                return self->death->is_guess = true;
    /* Any text has text where a pointer would be, so a live block needs more evidence here. */
    bool is_text = self->death->is_text;
    self->death->is_text = false;
    bool is_explained = false;
    for (size_t i = 0; i < words.len && !is_explained; i++)
        is_explained =
            (words.at[i].place == WORD_IN_OBJECT || words.at[i].place == WORD_IN_FREED) &&
            blame_word(self, (struct load){words.at[i].address, 0}, true);
    self->death->is_text = is_text;
    if (!is_explained)
        self->death->block = (struct block){0};
    return is_explained;
}

/* A copy or a loop that runs on reaches the end of the heap's pages at last. */
static bool blame_run_off(struct diagnosis *self, uint64_t address)
{
    uint64_t page = align_down(address, PAGE);
    vec_each (damage, &self->check->damage)
        if (damage->overrun && damage->address < page &&
            overrun_before(self->graph->memory, page - WORD).start <= damage->address)
            return blame_damage(self, damage);
    struct located_block last = block_locate(&self->source, page - 2 * WORD, 0);
    uint64_t base = self->examination->fault.pointer.base;
    if (last.state != BLOCK_LIVE || address - page >= 4 * WORD * WORD || base < last.range.start)
        return false;
    self->death->culprit = block_describe(&self->source, last, 0).block;
    return conclude(self, DEATH_OVERFLOW, true);
}

static bool explain_fault(struct diagnosis *self)
{
    const struct fault *fault = &self->examination->fault;
    const struct slice *pointer = &fault->pointer;
    bool is_traced = false;
    for (size_t i = 0; i < pointer->load_count; i++) {
        struct load load = pointer->loads[i];
        const struct damage_report *damage = damage_around(self, load.address);
        if (damage ? blame_damage(self, damage) : blame_freed(self, load, fault->is_trace_guessed))
            return true;
        /* The first word in the heap is the one that was wrong; a vtable may come before it. */
        bool is_first = !is_traced && index_find(&self->graph->index, load.address).object != NONE;
        if (is_first && blame_live(self, load.address))
            return true;
        is_traced |= is_first;
        if (is_first && (i || fault->is_trace_guessed))
            self->death->block = (struct block){0};
    }
    if (!pointer->is_known)
        return false;
    return (fault->kind != DEATH_NULL_POINTER && fault->kind != DEATH_WILD_POINTER &&
            blame_run_off(self, pointer->value)) ||
           (!is_traced && blame_by_value(self, pointer->base));
}

/* Returns the freed block that the program passed to the allocator, if there is one. */
static struct located_block find_freed_argument(const struct diagnosis *self, bool may_guess)
{
    const struct dying_stack *stack = &self->examination->stack;
    size_t own = dying_stack_first_own(stack);
    struct slice argument = dying_stack_argument(stack, own, 0);
    if (argument.is_known) {
        struct located_block located = block_locate(&self->source, argument.value, argument.value);
        return located.state == BLOCK_FREED ? located : (struct located_block){0};
    }
    for (size_t i = 0; may_guess && i < own; i++) {
        const struct stack_frame *frame = &stack->frames.at[i].state;
        for (unsigned number = 0; stack->frames.at[i].is_allocator && number < FRAME_REGISTERS;
             number++) {
            uint64_t value = frame_knows(frame, number) ? frame->registers[number] : 0;
            struct slot slot = index_find(&self->graph->index, value + HEADER_BYTES);
            if (slot.object == NONE && slot.start == value + HEADER_BYTES)
                return block_locate(&self->source, slot.start, slot.start);
        }
    }
    return (struct located_block){0};
}

static bool is_freeing(const struct dying_stack *stack)
{
    for (size_t i = 0; i < dying_stack_first_own(stack); i++) {
        const char *function = stack->frames.at[i].function;
        if (strstr(function, "free") || strstr(function, "delete") || strstr(function, "realloc"))
            return true;
    }
    return false;
}

/* The allocator has complained, or has itself crashed. */
static bool explain_allocator(struct diagnosis *self)
{
    const struct dying_stack *stack = &self->examination->stack;
    bool is_double_free = self->examination->words == WORDS_DOUBLE_FREE;
    if (!is_double_free && self->check->damage.len && blame_damage(self, self->check->damage.at))
        return true;
    bool may_be_double_free = is_double_free || self->examination->words == WORDS_FREE_OF_UNUSED;
    struct located_block freed = is_double_free || is_freeing(stack)
                                     ? find_freed_argument(self, may_be_double_free)
                                     : (struct located_block){0};
    if (!freed.state && (!may_be_double_free || (!is_double_free && self->check->damage.len)))
        return false;
    if (freed.state)
        self->death->block = block_describe(&self->source, freed, 0).block;
    return conclude(self, DEATH_DOUBLE_FREE, !is_double_free);
}

/* A method or a library was called on a freed object, and found it so. */
static void explain_abort(struct diagnosis *self)
{
    struct located_block freed = find_freed_argument(self, false);
    if (!freed.state)
        return;
    self->death->block = block_describe(&self->source, freed, 0).block;
    conclude(self, DEATH_USE_AFTER_FREE, true);
}

/* The program passed the allocator a pointer that it had read from a bad place. */
static void explain_argument(struct diagnosis *self)
{
    const struct dying_stack *stack = &self->examination->stack;
    struct slice argument = dying_stack_argument(stack, dying_stack_first_own(stack), 0);
    if (argument.load_count && is_freeing(stack) && !blame_word(self, argument.loads[0], true))
        self->death->block = (struct block){0};
}

void death_diagnose(struct death *death, const struct examination *examination,
                    const struct paths *paths, struct origins *origins, const heap_vec *heaps,
                    struct heap_check *check)
{
    struct block_source source = {paths, origins, heaps, death->kind ? &examination->stack : NULL,
                                  &death->strings};
    heap_check_take(check, source, death);
    struct diagnosis self = {death, examination, source, paths->graph, check};
    enum death_kind kind = death->kind;
    bool is_fault = kind >= DEATH_NULL_POINTER && kind <= DEATH_PROTECTED,
         is_complaint = kind >= DEATH_DOUBLE_FREE && kind <= DEATH_HEAP_DAMAGE;
    if (is_complaint || (is_fault && death->is_in_allocator)) {
        if (!explain_allocator(&self))
            explain_argument(&self);
    } else if (is_fault) {
        explain_fault(&self);
    } else if (examination->words == WORDS_FATAL) {
        explain_abort(&self);
    }
}
