#include "unwind/frames/unwinder.h"

#include "unwind/dwarf/debug_units.h"
#include "unwind/elf/code.h"
#include "unwind/elf/epilogue.h"
#include "unwind/frames/expression.h"

/* The limits on frames end the walk of a stack that damage has made circular. MAX_FRAMES_IN_ALL is
 * for all threads together. */
enum { MAX_VDSO_BYTES = 64 << 10, MAX_SIGNAL_FRAMES = 256, MAX_FRAMES_IN_ALL = 1 << 24 };
/* The offset of x0 in aarch64's signal frame: after siginfo_t, ucontext_t's members before
 * uc_mcontext, and fault_address. ARM_LINK is x30. */
enum { ARM_SIGNAL_REGISTERS = 128 + 176 + 8, ARM_LINK = 30 };
/* The offset of gregs in x86-64's ucontext_t. */
enum { X86_SIGNAL_REGISTERS = 40 };
/* The instructions "mov x8, #139; svc #0", which call rt_sigreturn. */
#define ARM_SIGNAL_RETURN 0xd4000001d2801168ULL
#define ARM_ADDRESS_MASK ((1ULL << 48) - 1) /* above that, a return address may be signed */

struct convention {
    unsigned count, stack_pointer, frame_pointer;
    uint64_t preserved; /* a bit for each register that a callee must give back */
};

/* In DWARF numbers, x86-64 preserves rbx, rbp and r12 to r15, and aarch64 preserves x19 to x29. */
static const struct convention x86 = {16, 7, 6, 0xf048}, arm = {32, 31, 29, 0x3ff80000};

/* How to step out of the frames at one address. */
struct rule {
    Dwarf_Frame *cfi;      /* or null */
    uint64_t moved;        /* a bit for each register that the CFI gives a place */
    bool is_signal_return; /* of x86-64, where Go and musl have no CFI for it */
};

struct unwinder {
    struct unwind_target target;
    const struct convention *convention;
    VEC(Dwarf_CFI *) tables;
    struct map table_of_file;
    VEC(struct rule) rules;
    struct map rule_of_address;
    char *vdso_bytes;
    Elf *vdso;
    size_t frames_left;
    VEC(struct epilogue) epilogues;
    struct map epilogue_of_address;
};

struct unwinder *unwinder_open(struct unwind_target target)
{
    struct unwinder *self = alloc_zeroed(1, sizeof *self);
    self->target = target;
    self->convention = target.machine == EM_X86_64 ? &x86 : &arm;
    self->frames_left = MAX_FRAMES_IN_ALL;
    const struct mapping *vdso = mappings_find(target.mappings, target.vdso);
    size_t size = vdso ? MIN(vdso->range.end - target.vdso, MAX_VDSO_BYTES) : 0;
    self->vdso_bytes = alloc_zeroed(size, 1);
    elf_version(EV_CURRENT);
    if (size && memory_read(target.memory, target.vdso, self->vdso_bytes, size))
        self->vdso = elf_memory(self->vdso_bytes, size);
    return self;
}

void unwinder_close(struct unwinder **unwinder)
{
    struct unwinder *self = *unwinder;
    if (!self)
        return;
    vec_each (rule, &self->rules)
        alloc_free(rule->cfi);
    vec_each (table, &self->tables)
        dwarf_cfi_end(*table);
    elf_end(self->vdso);
    alloc_free(self->vdso_bytes);
    vec_free(&self->rules);
    vec_free(&self->epilogues);
    map_free(&self->epilogue_of_address);
    vec_free(&self->tables);
    map_free(&self->rule_of_address);
    map_free(&self->table_of_file);
    alloc_free(self);
    *unwinder = NULL;
}

static Dwarf_Frame *rule_in(Dwarf_CFI *table, uint64_t address)
{
    Dwarf_Frame *rule = NULL;
    return table && !dwarf_cfi_addrframe(table, address, &rule) ? rule : NULL;
}

static Dwarf_CFI *table_of(struct unwinder *self, Elf *elf)
{
    uint32_t *index = map_at(&self->table_of_file, (uintptr_t)elf);
    if (*index == NONE) {
        *index = (uint32_t)self->tables.len;
        vec_push(&self->tables, dwarf_getcfi_elf(elf));
    }
    return vec_at(&self->tables, *index);
}

static Dwarf_Frame *read_rule(struct unwinder *self, uint64_t address)
{
    const struct unwind_target *target = &self->target;
    struct module *module = modules_find(target->modules, address);
    if (!module && self->vdso && address - target->vdso < MAX_VDSO_BYTES)
        return rule_in(table_of(self, self->vdso), address - target->vdso);
    struct binary *binary =
        module ? binary_cache_match(target->binaries, target->modules, module, NULL) : NULL;
    if (!binary)
        return NULL;
    binary_await(binary);
    Dwarf_Frame *rule = binary->file->has_code
                            ? rule_in(table_of(self, binary->file->elf), address - module->bias)
                            : NULL;
    struct debug_info *info = rule ? NULL : binary_dwarf_for_frames(binary);
    return info ? rule_in(dwarf_getcfi(debug_info_reader(info, 0)), address - module->bias) : rule;
}

static struct rule make_rule(struct unwinder *self, uint64_t address)
{
    struct rule rule = {.cfi = read_rule(self, address)};
    for (unsigned number = 0; rule.cfi && number < self->convention->count; number++) {
        Dwarf_Op scratch[3], *operations;
        size_t count;
        if (!dwarf_frame_register(rule.cfi, (int)number, scratch, &operations, &count) && count)
            rule.moved |= 1ULL << number;
    }
    const struct module *module = modules_find(self->target.modules, address);
    rule.is_signal_return = self->convention == &x86 && module && module->binary &&
                            module->binary->file->has_code &&
                            code_is_signal_return(module->binary->file, address + 1 - module->bias);
    return rule;
}

static struct rule find_rule(struct unwinder *self, uint64_t address)
{
    uint32_t *index = map_at(&self->rule_of_address, address);
    if (*index == NONE) {
        *index = (uint32_t)self->rules.len;
        vec_push(&self->rules, make_rule(self, address));
    }
    return vec_at(&self->rules, *index);
}

static void set_register(struct stack_frame *frame, unsigned number, uint64_t value,
                         uint64_t saved_at)
{
    frame->registers[number] = value;
    frame->saved_at[number] = saved_at;
    frame->known |= 1ULL << number;
}

static void load_register(const struct unwinder *self, struct stack_frame *frame, unsigned number,
                          uint64_t address)
{
    uint64_t value;
    if (memory_uint(self->target.memory, address, 8, &value))
        set_register(frame, number, value, address);
}

/* Recovers one register of the caller. Returns false if the rule calls it undefined, which is how
 * the outermost frame marks its return address. */
static bool restore(const struct unwinder *self, Dwarf_Frame *rule, const struct stack_frame *frame,
                    unsigned number, bool is_kept, struct stack_frame *caller)
{
    Dwarf_Op scratch[3], *operations;
    size_t count;
    if (dwarf_frame_register(rule, (int)number, scratch, &operations, &count))
        return true;
    struct value_location where = {is_kept ? IN_REGISTER : NOWHERE, number};
    if (count)
        where = expression_evaluate(&(struct evaluation){self->target.memory, frame, 0}, operations,
                                    count);
    if (where.kind == IN_MEMORY)
        load_register(self, caller, number, where.number);
    else if (where.kind == JUST_A_VALUE)
        set_register(caller, number, where.number, 1);
    else if (where.kind == IN_REGISTER && frame_knows(frame, where.number))
        set_register(caller, number, frame->registers[where.number], frame->saved_at[where.number]);
    return count || !operations;
}

/* How the caller of a frame was found. The order matters: values from STEP_END on end the walk. */
enum step { STEP_CALL, STEP_SIGNAL, STEP_GUESS, STEP_SEARCH, STEP_END, STEP_LOST };

/* Each step_ function sets the frame's `top`, and the caller's registers and return address. */
static enum step step_by_rule(const struct unwinder *self, Dwarf_Frame *rule, uint64_t moved,
                              struct stack_frame *frame, struct stack_frame *caller)
{
    Dwarf_Op *operations;
    size_t count;
    bool is_signal;
    int column = dwarf_frame_info(rule, NULL, NULL, &is_signal);
    if (column < 0 || column >= FRAME_REGISTERS || dwarf_frame_cfa(rule, &operations, &count))
        return STEP_LOST;
    struct value_location top =
        expression_evaluate(&(struct evaluation){self->target.memory, frame, 0}, operations, count);
    if (top.kind != IN_MEMORY)
        return STEP_LOST;
    frame->top = top.number;
    /* libdw's own list of preserved registers lacks rbx. */
    uint64_t wanted = (moved | (self->convention->preserved & frame->known)) &
                      ~(1ULL << self->convention->stack_pointer);
    for (; wanted; wanted &= wanted - 1) {
        unsigned number = (unsigned)__builtin_ctzll(wanted);
        if (moved >> number & 1)
            restore(self, rule, frame, number, false, caller);
        else
            set_register(caller, number, frame->registers[number], frame->saved_at[number]);
    }
    if (!restore(self, rule, frame, (unsigned)column, true, caller))
        return STEP_END;
    if (!frame_knows(caller, (unsigned)column))
        return STEP_LOST;
    caller->address = caller->registers[column];
    caller->bottom = frame->top;
    return is_signal ? STEP_SIGNAL : caller->address ? STEP_CALL : STEP_END;
}

static enum step step_over_arm_signal(const struct unwinder *self, struct stack_frame *frame,
                                      struct stack_frame *caller)
{
    for (unsigned number = 0; number <= arm.count; number++)
        load_register(self, caller, number, frame->bottom + ARM_SIGNAL_REGISTERS + 8 * number);
    frame->top = caller->bottom = caller->registers[arm.stack_pointer];
    caller->address = caller->registers[arm.count];
    return frame_knows(caller, arm.count) ? STEP_SIGNAL : STEP_LOST;
}

static enum step step_over_x86_signal(const struct unwinder *self, struct stack_frame *frame,
                                      struct stack_frame *caller)
{
    /* For each DWARF register, and then rip, its index in the gregs of ucontext_t. */
    static const uint8_t places[] = {13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16};
    for (unsigned number = 0; number < COUNT_OF(places); number++)
        load_register(self, caller, number,
                      frame->bottom + X86_SIGNAL_REGISTERS + 8ULL * places[number]);
    frame->top = caller->bottom = caller->registers[x86.stack_pointer];
    caller->address = caller->registers[x86.count];
    return frame_knows(caller, x86.count) ? STEP_SIGNAL : STEP_LOST;
}

static bool is_code(const struct unwinder *self, uint64_t address)
{
    const struct mapping *mapping = mappings_find(self->target.mappings, address);
    return mapping && mapping_may_hold_code(mapping);
}

/* Steps out of a frame that has not yet run an instruction, as after a call through a wild
 * pointer. */
static enum step step_from_entry(const struct unwinder *self, struct stack_frame *frame,
                                 struct stack_frame *caller)
{
    bool is_x86 = self->convention == &x86;
    *caller = *frame;
    caller->address =
        is_x86 ? memory_pointer(self->target.memory, frame->bottom) : frame->registers[ARM_LINK];
    frame->top = caller->bottom = frame->bottom + (is_x86 ? 8 : 0);
    return is_code(self, caller->address) ? STEP_CALL : STEP_LOST;
}

static enum step step_by_frame_pointer(const struct unwinder *self, struct stack_frame *frame,
                                       struct stack_frame *caller)
{
    unsigned number = self->convention->frame_pointer;
    uint64_t record = frame->registers[number];
    const struct mapping *stack = mappings_find(self->target.mappings, frame->bottom);
    if (!frame_knows(frame, number) || record < frame->bottom || record % 8 || !stack ||
        record >= stack->range.end)
        return STEP_LOST;
    load_register(self, caller, number, record);
    caller->address = memory_pointer(self->target.memory, record + 8);
    if (!is_code(self,
                 self->convention == &arm ? caller->address & ARM_ADDRESS_MASK : caller->address))
        return STEP_LOST;
    frame->top = caller->bottom = record + 16;
    return STEP_GUESS;
}

/* The file that has the code at an address, or null. `*linked` gets the link-time address. */
static const struct elf_file *code_file(const struct unwinder *self, uint64_t address,
                                        uint64_t *linked)
{
    const struct unwind_target *target = &self->target;
    struct module *module = is_code(self, address) ? modules_find(target->modules, address) : NULL;
    struct binary *binary =
        module ? binary_cache_match(target->binaries, target->modules, module, NULL) : NULL;
    *linked = module ? address - module->bias : 0;
    return binary && binary->file->has_code ? binary->file : NULL;
}

static bool is_return_address(const struct unwinder *self, uint64_t address)
{
    uint64_t linked;
    const struct elf_file *file = code_file(self, address, &linked);
    return file && (code_follows_call(file, linked) || code_is_signal_return(file, linked));
}

/* Go switches stacks in ways that its code does not show, and always has frame pointers. */
static bool is_go(const struct elf_file *file)
{
    return elf_file_find(file, ".go.buildinfo");
}

static enum step step_by_epilogue(struct unwinder *self, struct stack_frame *frame,
                                  bool was_interrupted, struct stack_frame *caller)
{
    uint64_t next = frame->address + !was_interrupted, linked;
    uint32_t *index = map_at(&self->epilogue_of_address, 2 * next + was_interrupted);
    if (*index == NONE) {
        const struct elf_file *file = code_file(self, next, &linked);
        if (file)
            binary_await(modules_find(self->target.modules, next)->binary);
        *index = (uint32_t)self->epilogues.len;
        vec_push(&self->epilogues, file && !is_go(file)
                                       ? epilogue_find(file, linked, !was_interrupted)
                                       : (struct epilogue){0});
    }
    struct epilogue way = vec_at(&self->epilogues, *index);
    uint64_t slot = frame->bottom + (uint64_t)way.return_address,
             address = memory_pointer(self->target.memory, slot);
    if (!way.is_found || !is_return_address(self, address))
        return STEP_LOST;
    for (unsigned number = 0; number < EPILOGUE_REGISTERS; number++) {
        if (way.restored >> number & 1)
            load_register(self, caller, number, frame->bottom + (uint64_t)way.saved[number]);
        else if ((x86.preserved & frame->known) >> number & 1)
            set_register(caller, number, frame->registers[number], frame->saved_at[number]);
    }
    caller->address = address;
    frame->top = caller->bottom = slot + 8;
    return STEP_CALL;
}

/* Each program has musl's entry point, and a static one may have all of musl, among its own code.
 */
static bool may_be_musls(const struct unwinder *self, uint64_t address)
{
    const struct module *module = modules_find(self->target.modules, address);
    if (!module || !module->binary || self->convention != &x86 || is_go(module->binary->file))
        return false;
    bool may_use_musl = true;
    vec_each (other, &self->target.modules->list)
        may_use_musl &= !path_is_c_library(other->path) || path_is_musl(other->path);
    return path_is_musl(module->path) || (may_use_musl && module->is_main);
}

/* For a function of musl's that never returns, such as abort or the start of a thread. Its frame is
 * small, so the next return address on the stack is likely its own. If there is none, nothing has
 * called it. */
static enum step step_by_search(const struct unwinder *self, struct stack_frame *frame,
                                struct stack_frame *caller)
{
    enum { MAX_SEARCHED_BYTES = 512 };
    for (uint64_t slot = align_down(frame->bottom, 16) + 8;
         slot < frame->bottom + MAX_SEARCHED_BYTES; slot += 16) {
        if (!memory_uint(self->target.memory, slot, 8, &caller->address))
            return slot > frame->bottom + 8 ? STEP_END : STEP_LOST;
        if (is_return_address(self, caller->address)) {
            frame->top = caller->bottom = slot + 8;
            return STEP_SEARCH;
        }
    }
    return STEP_END;
}

static enum step step(struct unwinder *self, struct stack_frame *frame, bool was_interrupted,
                      struct stack_frame *caller)
{
    *caller = (struct stack_frame){0};
    frame->top = 0;
    if (self->convention == &arm &&
        memory_pointer(self->target.memory, frame->address + !was_interrupted) == ARM_SIGNAL_RETURN)
        return step_over_arm_signal(self, frame, caller);
    struct rule rule = find_rule(self, frame->address);
    if (rule.is_signal_return && !was_interrupted)
        return step_over_x86_signal(self, frame, caller);
    if (rule.cfi)
        return step_by_rule(self, rule.cfi, rule.moved, frame, caller);
    if (was_interrupted && !is_code(self, frame->address))
        return step_from_entry(self, frame, caller);
    if (self->convention == &x86 &&
        step_by_epilogue(self, frame, was_interrupted, caller) == STEP_CALL)
        return STEP_CALL;
    if (!was_interrupted && may_be_musls(self, frame->address))
        return step_by_search(self, frame, caller);
    return step_by_frame_pointer(self, frame, caller);
}

struct unwound unwind(struct unwinder *self, struct stack_frame frame,
                      bool (*visit)(void *context, const struct stack_frame *frame), void *context)
{
    struct unwound result = {0};
    struct stack_frame caller;
    bool was_interrupted = true, was_searched = false;
    frame.bottom = frame.registers[self->convention->stack_pointer];
    for (size_t depth = 0, signals = 0; depth < MAX_UNWOUND_FRAMES && self->frames_left;
         depth++, self->frames_left--, frame = caller) {
        enum step taken = step(self, &frame, was_interrupted, &caller);
        result.is_whole = taken == STEP_END;
        if (!visit(context, &frame) || taken >= STEP_END)
            break;
        /* The stack pointer must rise. Only a signal can lead to another stack, and only an
         * interrupted function can have an empty frame. */
        if (taken == STEP_SIGNAL ? ++signals > MAX_SIGNAL_FRAMES
                                 : caller.bottom < frame.bottom + !was_interrupted)
            break;
        /* A search for the outermost frames, which are the C library's, can skip none that matters.
         */
        result.is_guessed |= taken == STEP_GUESS || (was_searched && taken != STEP_SEARCH);
        was_searched |= taken == STEP_SEARCH;
        was_interrupted = taken == STEP_SIGNAL;
        caller.signal_record = was_interrupted ? frame.bottom : 0;
        if (self->convention == &arm)
            caller.address &= ARM_ADDRESS_MASK;
        caller.address -= !was_interrupted;
        /* A return address that leads into no code was overwritten, and so is all beyond it. */
        if (!was_interrupted && !is_code(self, caller.address) &&
            !modules_find(self->target.modules, caller.address))
            break;
        set_register(&caller, self->convention->stack_pointer, caller.bottom, 1);
    }
    return result;
}
