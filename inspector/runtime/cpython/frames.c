#include "runtime/cpython/frames.h"

#include "runtime/cpython/lines.h"

enum { MAX_LOCALS = 1 << 12, MAX_THREADS = 1 << 18, MAX_FRAMES = 1 << 22, MAX_PATH_LEN = 1024 };
/* Values of gi_frame_state. */
enum { FRAME_AWAITING = -1, FRAME_EXECUTING = 0 };
/* From 3.12 on, each call of the evaluator puts a frame with one of these owners on the C stack. */
enum { FIRST_OWNER_ON_STACK = 3 };
/* From 3.14 on, a frame's references have flags in these bits. With both, it is no reference. */
enum { TAG_BITS = 3 };

static uint64_t reference_at(const struct object_reader *self, uint64_t address)
{
    uint64_t word = word_at(self, address);
    return (word & TAG_BITS) == TAG_BITS ? 0 : word & ~(uint64_t)TAG_BITS;
}

uint64_t frame_of_generator(const struct object_reader *self, uint64_t generator)
{
    const struct python_layout *at = &self->at;
    if (!at->generator_state)
        return word_at(self, generator + at->generator_frame);
    return (int8_t)byte_at(self, generator + at->generator_state) <= FRAME_EXECUTING
               ? generator + at->generator_frame
               : 0;
}

uint64_t frame_of_frame_object(const struct object_reader *self, uint64_t object)
{
    uint64_t own = object + self->at.frame_object_data;
    return own == object || word_at(self, object + self->at.frame_object_frame) == own ? own : 0;
}

static uint64_t code_of(struct object_reader *self, uint64_t frame)
{
    uint64_t code = frame ? reference_at(self, frame + self->at.frame_code) : 0;
    return has_form(self, code, FORM_CODE) ? code : 0;
}

const char *frame_function(struct object_reader *self, uint64_t frame)
{
    uint64_t code = code_of(self, frame);
    return code ? name_of(self, word_at(self, code + self->at.code_name)) : NULL;
}

uint64_t frame_end(const struct object_reader *self, uint64_t frame)
{
    const struct python_layout *at = &self->at;
    uint64_t base =
        at->frame_stack ? word_at(self, frame + at->frame_stack) : frame + at->frame_locals;
    if (at->minor >= 10 && at->minor <= 13) {
        int32_t depth = int_at(self, frame + at->frame_top);
        return depth < 0 ? UINT64_MAX : base + WORD * (uint64_t)depth;
    }
    uint64_t top = word_at(self, frame + at->frame_top);
    return top                                                                    ? top
           : at->frame_is_running && !byte_at(self, frame + at->frame_is_running) ? base
                                                                                  : UINT64_MAX;
}

uint64_t generator_awaits(struct object_reader *self, uint64_t generator)
{
    const struct python_layout *at = &self->at;
    uint64_t frame = frame_of_generator(self, generator), end = frame ? frame_end(self, frame) : 0;
    bool waits = at->generator_state
                     ? (int8_t)byte_at(self, generator + at->generator_state) == FRAME_AWAITING
                     : frame && end > word_at(self, frame + at->frame_stack);
    return waits && end != UINT64_MAX ? reference_at(self, end - WORD) : 0;
}

uint64_t frame_each_local(struct object_reader *self, uint64_t frame, local_visitor *visit,
                          void *context)
{
    const struct python_layout *at = &self->at;
    const uint16_t lists[] = {at->code_names, at->code_cell_names, at->code_free_names};
    uint64_t code = code_of(self, frame), address = frame + at->frame_locals,
             end = frame_end(self, frame);
    for (size_t list = 0; code && list < COUNT_OF(lists) && lists[list]; list++) {
        uint64_t names = word_at(self, code + lists[list]),
                 count = MIN(tuple_length(self, names), MAX_LOCALS);
        for (uint64_t i = 0; i < count; i++, address += WORD) {
            uint64_t value = address < end ? reference_at(self, address) : 0;
            if (value)
                visit(context, label_of(self, tuple_item(self, names, i)), address, value);
        }
    }
    return address;
}

void frame_each_temporary(struct object_reader *self, uint64_t frame, uint64_t stack,
                          local_visitor *visit, void *context)
{
    uint64_t code = code_of(self, frame),
             size = code ? (uint32_t)int_at(self, code + self->at.code_stack_size) : 0,
             end = MIN(frame_end(self, frame), stack + WORD * MIN(size, MAX_LOCALS));
    for (; stack < end; stack += WORD)
        if (reference_at(self, stack))
            visit(context, NULL, stack, reference_at(self, stack));
}

/* From 3.11 on, the free variables are the last in the one list of names. */
const char *code_free_label(struct object_reader *self, uint64_t code, uint64_t index,
                            uint64_t count)
{
    const struct python_layout *at = &self->at;
    uint64_t names =
                 word_at(self, code + (at->code_free_names ? at->code_free_names : at->code_names)),
             length = tuple_length(self, names);
    return count <= length ? label_of(self, tuple_item(self, names, length - count + index)) : NULL;
}

/* A subinterpreter's state may be run by another thread than the one that it names, so the stack
 * tells best. A thread's record lies at its thread pointer on x86-64, and just below that on
 * aarch64. The kernel's id comes last, since it is another one inside a container. */
static uint32_t find_thread(const struct object_reader *self, uint64_t state, uint64_t on_stack)
{
    const struct target *target = self->source.image.scope->target;
    const struct mapping *stack = mappings_find(&target->mappings, on_stack);
    uint64_t record = word_at(self, state + self->at.thread_id),
             tid = self->at.thread_native_id ? word_at(self, state + self->at.thread_native_id) : 0;
    uint32_t found = NONE;
    int best = 0;
    for (uint32_t i = 0; i < target->threads.len; i++) {
        const struct thread *thread = &target->threads.at[i];
        int score = 4 * (stack && range_has(stack->range, thread->in_stack)) +
                    2 * (record && thread->thread_pointer - record < PAGE) +
                    ((uint64_t)thread->tid == tid);
        found = score > best ? i : found;
        best = MAX(best, score);
    }
    return found;
}

static void add_frames_of(struct object_reader *self, uint64_t state, struct map *seen,
                          running_frame_vec *frames)
{
    const struct python_layout *at = &self->at;
    uint64_t call = at->thread_frame ? 0 : word_at(self, state + at->thread_call);
    size_t first = frames->len, placed = first;
    for (uint64_t frame = word_at(self, call ? call + at->call_frame : state + at->thread_frame);
         frame && seen->len < MAX_FRAMES && map_add(seen, frame);
         frame = word_at(self, frame + at->frame_previous)) {
        bool is_marker =
            at->minor >= 12 && byte_at(self, frame + at->frame_owner) >= FIRST_OWNER_ON_STACK;
        if (!is_marker && code_of(self, frame))
            vec_push(frames, {frame, NONE, 0, frames->len});
        if (!is_marker && !(at->frame_is_entry && byte_at(self, frame + at->frame_is_entry)))
            continue;
        for (; placed < frames->len; placed++)
            frames->at[placed].on_stack = is_marker ? frame : call;
        call = call ? word_at(self, call + at->call_previous) : 0;
    }
    uint32_t thread =
        first < frames->len ? find_thread(self, state, frames->at[first].on_stack) : NONE;
    for (; first < frames->len; first++)
        frames->at[first].thread = thread;
}

/* One thread may run several interpreters, one inside the other. A frame without a place on the
 * stack wraps to the end. */
static int by_depth(const void *left, const void *right)
{
    const struct running_frame *a = left, *b = right;
    return a->on_stack != b->on_stack ? COMPARE(a->on_stack - 1, b->on_stack - 1)
                                      : COMPARE(a->number, b->number);
}

running_frame_vec frames_running(struct object_reader *self)
{
    const struct python_layout *at = &self->at;
    running_frame_vec frames = {0};
    CLEANUP(map_free) struct map seen = {0};
    for (uint64_t interpreter = word_at(self, self->runtime + at->runtime_interpreters),
                  left = MAX_THREADS;
         interpreter && left && map_add(&seen, interpreter);
         interpreter = word_at(self, interpreter + at->interpreter_next), left -= left > 0)
        for (uint64_t state = word_at(self, interpreter + at->interpreter_threads);
             left && state && word_at(self, state + at->thread_interpreter) == interpreter &&
             map_add(&seen, state);
             state = word_at(self, state + at->thread_next), left--)
            add_frames_of(self, state, &seen, &frames);
    vec_sort(&frames, by_depth);
    return frames;
}

/* Returns the offset in bytes of the instruction that the frame is at, or -1 before the first. */
static int64_t place_of(const struct object_reader *self, uint64_t frame, uint64_t code)
{
    const struct python_layout *at = &self->at;
    if (!at->code_instructions)
        return (int64_t)int_at(self, frame + at->frame_place) * (at->minor == 10 ? 2 : 1);
    uint64_t first = code + at->code_instructions;
    /* Each thread of a free-threaded build may run a copy of the instructions. */
    if (at->code_copies)
        first = word_at(self, word_at(self, code + at->code_copies) +
                                  WORD * (1 + (uint32_t)int_at(self, frame + at->frame_copy)));
    return (int64_t)(word_at(self, frame + at->frame_place) - first);
}

void frames_list(struct object_reader *self, struct interpreted_frames *frames)
{
    const struct python_layout *at = &self->at;
    AUTO_VEC running_frame_vec running = frames_running(self);
    frames->evaluator = self->evaluator;
    vec_each (each, &running) {
        uint64_t code = code_of(self, each->frame);
        const char *function = frame_function(self, each->frame);
        AUTO_FREE char *file = str_text(self, word_at(self, code + at->code_file), MAX_PATH_LEN);
        if (each->thread != NONE && function && file)
            vec_push(&frames->list, {function, intern_copy(&self->texts, file),
                                     line_at(self, code, place_of(self, each->frame, code)),
                                     each->thread, each->on_stack});
    }
}
