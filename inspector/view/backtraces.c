#include "view/backtraces.h"

#include "base/text.h"
#include "symbolize/symbolize.h"
#include "view/names.h"

/* A stack that has overflowed keeps its two ends, which show the recursion and how it began. */
enum { INNERMOST_KEPT = 8192, OUTERMOST_KEPT = 1024, NAMES_IN_SUMMARY = 16 };
_Static_assert((int)MAX_REGISTERS == (int)FRAME_REGISTERS,
               "a thread's registers are its first frame's");

struct unwinder *backtraces_unwinder(const struct heap_scope *scope, const struct memory *memory)
{
    const struct target *target = scope->target;
    return unwinder_open((struct unwind_target){memory, &target->mappings, scope->modules,
                                                scope->binaries, target->machine, target->vdso});
}

struct unwound backtraces_walk(struct unwinder *unwinder, const struct target *target,
                               const struct thread *thread,
                               bool (*visit)(void *context, const struct stack_frame *frame),
                               void *context)
{
    struct stack_frame first = {.address = thread_instruction(thread, target->machine)};
    first.known = thread_dwarf_registers(thread, target->machine, first.registers);
    return first.known ? unwind(unwinder, first, visit, context) : (struct unwound){0};
}

uint32_t backtraces_label(struct profile *profile, const struct thread *thread, bool has_crashed)
{
    struct label labels[3] = {{.key = profile_string(profile, LABEL_TID),
                               .number = thread->tid,
                               .unit = profile_string(profile, "id")}};
    size_t count = 1;
    if (*thread->name)
        labels[count++] = (struct label){.key = profile_string(profile, LABEL_THREAD),
                                         .text = profile_string(profile, thread->name)};
    if (has_crashed)
        labels[count++] = (struct label){.key = profile_string(profile, LABEL_CRASHED),
                                         .text = profile_string(profile, "true")};
    return profile_add_labels(profile, (struct labels){labels, count});
}

struct native_frame {
    uint64_t address;
    struct range stack; /* Its end is 0 if that is not known. */
};
typedef VEC(struct native_frame) native_frame_vec;

static bool take_frame(void *context, const struct stack_frame *frame)
{
    vec_push((native_frame_vec *)context, {frame->address, {frame->bottom, frame->top}});
    return true;
}

struct recording {
    struct profile *profile;
    const struct target *target;
    struct map location_of_address, marker_of_end, location_of_line;
    const struct interpreted_frames *interpreted;
    VEC(struct interpreted_frame) pending; /* Those of the thread at hand, outermost first. */
};

static void add_interpreted_frame(struct recording *self)
{
    struct profile *profile = self->profile;
    const struct interpreted_frame *frame = &self->pending.at[--self->pending.len];
    uint32_t function = profile_add_function(
        profile, (struct function){.name = profile_string(profile, frame->function),
                                   .file = profile_string(profile, frame->file)});
    uint32_t *location = map_at(&self->location_of_line, key_pair(function, frame->line));
    if (*location == NONE) {
        *location = (uint32_t)profile->locations.len;
        vec_push(&profile->locations, {0, NONE, (uint32_t)profile->lines.len, 1});
        vec_push(&profile->lines, {function, frame->line});
    }
    vec_push(&profile->frames, *location);
}

/* Adds the interpreted frames that the native one runs. They read as if it had called them. */
static void add_frames_run_by(struct recording *self, struct native_frame native)
{
    if (self->pending.len && !vec_last(&self->pending)->on_stack &&
        range_has(self->interpreted->evaluator, native.address))
        add_interpreted_frame(self);
    while (self->pending.len && range_has(native.stack, vec_last(&self->pending)->on_stack))
        add_interpreted_frame(self);
}

static void list_pending(struct recording *self, uint32_t thread)
{
    for (size_t i = self->interpreted ? self->interpreted->list.len : 0; i--;)
        if (self->interpreted->list.at[i].thread == thread)
            vec_push(&self->pending, self->interpreted->list.at[i]);
}

static void add_frame(struct recording *self, uint64_t address)
{
    struct profile *profile = self->profile;
    const struct mapping *vdso = mappings_find(&self->target->mappings, self->target->vdso);
    uint32_t *location = map_at(&self->location_of_address, address);
    if (*location == NONE && vdso && range_has(vdso->range, address)) {
        *location = profile_add_marker(profile, "[vdso]");
    } else if (*location == NONE) {
        *location = (uint32_t)profile->locations.len;
        vec_push(&profile->locations, {.address = address, .mapping = NONE});
    }
    vec_push(&profile->frames, *location);
}

static void add_thread(struct recording *self, const native_frame_vec *frames, uint32_t labels,
                       bool is_whole)
{
    struct profile *profile = self->profile;
    struct sample sample = {.first_frame = (uint32_t)profile->frames.len, .labels = labels};
    for (size_t i = 0; i < frames->len; i++) {
        if (i == INNERMOST_KEPT && frames->len > INNERMOST_KEPT + OUTERMOST_KEPT) {
            i = frames->len - OUTERMOST_KEPT;
            AUTO_FREE char *gap =
                text_format("[%s frames left out]", human_count((double)(i - INNERMOST_KEPT)).text);
            vec_push(&profile->frames, profile_add_marker(profile, gap));
        }
        add_frames_run_by(self, frames->at[i]);
        add_frame(self, frames->at[i].address);
    }
    while (self->pending.len)
        add_interpreted_frame(self);
    uint32_t *marker = is_whole ? NULL : map_at(&self->marker_of_end, !frames->len);
    if (marker && *marker == NONE)
        *marker = profile_add_marker(profile, frames->len ? FRAME_TRUNCATED : FRAME_LOST);
    if (marker)
        vec_push(&profile->frames, *marker);
    sample.depth = (uint32_t)profile->frames.len - sample.first_frame;
    *profile_add_sample(profile, sample) = 1;
}

static void note_doubts(note_vec *notes, size_t unfinished, size_t guessed, bool lacks_registers)
{
    if (unfinished)
        notes_add(notes, NOTE_STACK_UNFINISHED, "%zu stack%s could not be followed to the end: %s",
                  unfinished, plural(unfinished),
                  lacks_registers
                      ? "without a stop, only a waiting thread shows where it is, and not its "
                        "registers; leave out --no-stop"
                      : "the stack is damaged or missing, or its code is generated or has no "
                        "binary; if one is missing, give it with --exe, --sysroot or --debug-dir");
    if (guessed)
        notes_add(notes, NOTE_STACK_GUESSED,
                  "in %zu stack%s, code without unwinding tables was passed by its frame pointer "
                  "or by a search, "
                  "which can skip a caller; if its binary is missing, give it with --exe, "
                  "--sysroot or --debug-dir",
                  guessed, plural(guessed));
}

void backtraces_into_profile(struct profile *profile, const struct heap_scope *scope,
                             const struct memory *memory, const thread_vec *threads,
                             const struct interpreted_frames *interpreted, int crashed_tid)
{
    const struct target *target = scope->target;
    profile_init(profile);
    profile->kind = PROFILE_OF_THREADS;
    vec_push(&profile->types,
             {profile_string(profile, "threads"), profile_string(profile, "count")});
    struct recording self = {.profile = profile, .target = target, .interpreted = interpreted};
    struct unwinder *unwinder = backtraces_unwinder(scope, memory);
    AUTO_VEC native_frame_vec frames = {0};
    size_t unfinished = 0, guessed = 0;
    bool lacks_registers = false;
    vec_each (thread, threads) {
        frames.len = 0;
        struct unwound unwound = backtraces_walk(unwinder, target, thread, take_frame, &frames);
        list_pending(&self, (uint32_t)(thread - threads->at));
        add_thread(&self, &frames,
                   backtraces_label(profile, thread, crashed_tid && thread->tid == crashed_tid),
                   unwound.is_whole);
        unfinished += !unwound.is_whole;
        guessed += unwound.is_guessed;
        lacks_registers |= !thread->has_registers && target->is_live;
    }
    unwinder_close(&unwinder);
    map_free(&self.location_of_address);
    map_free(&self.marker_of_end);
    map_free(&self.location_of_line);
    vec_free(&self.pending);
    note_doubts(&profile->notes, unfinished, guessed, lacks_registers);
    symbolize_threads(profile, scope->binaries, scope->modules, &target->mappings,
                      target->page_size);
}

char *backtraces_summary(const struct heap_scope *scope, const struct memory *memory,
                         const struct thread *thread)
{
    if (!thread->has_registers)
        return NULL;
    CLEANUP(profile_free) struct profile profile;
    CLEANUP(names_close) struct names names;
    AUTO_VEC u32_vec stack = {0};
    struct thread copy = *thread;
    backtraces_into_profile(&profile, scope, memory, &(thread_vec){&copy, 1, 1}, NULL, 0);
    names_open(&names, &profile, BY_FUNCTION);
    names_of_stack(&names, profile.samples.at, (struct stack_start){0}, &stack);
    return names_join(&names, (struct stack){stack.at, stack.len}, NAMES_IN_SUMMARY);
}
