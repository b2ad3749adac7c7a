#include "graph/typing/plan.h"

#include "base/text.h"
#include "unwind/names/type_names.h"

/* These bound the time and the memory for DWARF that is huge or damaged. */
enum { MAX_STEPS = 1 << 13, MAX_STEPS_IN_ALL = 1 << 21, MAX_DEPTH = 64, MAX_CASES = 256 };
enum { COUNTER_REACH = 3 }; /* how many members away from a pointer its counter may be */

uint32_t plan_name(struct planner *planner, struct plan *plan)
{
    if (!plan->name) {
        AUTO_FREE char *name = type_name_tidy(type_name(plan->type));
        plan->name = classes_name(planner->classes, "%s", name);
    }
    return plan->name;
}

/* Where a value lies in a larger one. */
struct position {
    uint64_t offset;
    uint32_t label, field;
    bool is_last;
};

static void add_value(struct planner *planner, struct plan *plan, const struct type *type,
                      struct position position)
{
    const struct plan *inner = plan_of(planner, type);
    plan->has_tail |= position.is_last && inner->has_tail;
    if (plan->steps.len + inner->steps.len > MAX_STEPS || planner->step_count > MAX_STEPS_IN_ALL)
        return;
    planner->step_count += inner->steps.len;
    vec_each (model, &inner->steps) {
        struct step step = *model;
        step.offset += position.offset;
        step.field = step.field ? step.field : position.field;
        step.label = classes_join_labels(planner->classes, position.label, step.label, step.field);
        step.is_open &= position.is_last;
        step.type_infos[0] = step.type_infos[1] = 0;
        vec_push(&plan->steps, step);
    }
}

static size_t open_block(struct plan *plan, struct step step)
{
    vec_push(&plan->steps, step);
    return plan->steps.len - 1;
}

static void close_block(struct plan *plan, size_t block, bool even_if_empty)
{
    vec_at(&plan->steps, block).nested = (uint32_t)(plan->steps.len - block - 1);
    if (!even_if_empty && plan->steps.len == block + 1)
        plan->steps.len = block;
}

static void close_choice(struct plan *plan, size_t block)
{
    bool has_content = false;
    close_block(plan, block, true);
    nested_each (option, &plan->steps.at[block])
        has_content |= option->nested != 0;
    plan->steps.len = has_content ? plan->steps.len : block;
}

static void add_nested(struct planner *planner, struct plan *plan, struct step step,
                       const struct type *type, struct position position, bool even_if_empty)
{
    size_t block = open_block(plan, step);
    add_value(planner, plan, type, position);
    close_block(plan, block, even_if_empty);
}

static bool has_word(const char *name, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcasestr(name, words[i]))
            return true;
    return false;
}

static bool is_counter(const struct type_member *member)
{
    static const char *const words[] = {"count", "cnt", "num",   "size",
                                        "len",   "cap", "alloc", "max"};
    const char *name = member->name;
    return member->role == MEMBER_DATA && member->type->size <= 8 &&
           (member->type->form == TYPE_SIGNED || member->type->form == TYPE_UNSIGNED) &&
           !strcasestr(name, "ref") && (*name == 'n' || has_word(name, words, COUNT_OF(words)));
}

static bool is_end(const struct type_member *member)
{
    static const char *const words[] = {"end", "limit", "last", "finish", "stop", "top", "max"};
    return member->type->form == TYPE_POINTER && has_word(member->name, words, COUNT_OF(words));
}

static void describe_pointer(struct step *step, const member_vec *members, size_t index)
{
    const struct type_member *pointer = &members->at[index];
    size_t count = 0;
    step->may_be_end = is_end(pointer);
    if (runtimes_is_vtable_member(pointer->name))
        step->action = DO_CHECK;
    for (size_t attempt = 0; attempt < 2 * COUNTER_REACH && count < MAX_COUNTERS; attempt++) {
        size_t other = attempt % 2 ? index - attempt / 2 - 1 : index + attempt / 2 + 1;
        if (other < members->len &&
            (is_counter(&members->at[other]) || (other > index && is_end(&members->at[other]))))
            step->counters[count++] = (struct counter){
                (int32_t)(members->at[other].offset - pointer->offset),
                (uint8_t)members->at[other].type->size, is_end(&members->at[other])};
    }
}

static struct position position_of(struct planner *planner, struct plan *plan,
                                   const struct type_member *member)
{
    struct position position = {.offset = member->offset};
    const char *name = member->name, *owner = type_name(plan->type);
    if (!*name || !plan_of(planner, member->type)->steps.len || runtimes_is_library_type(owner))
        return position;
    name = runtimes_written_member_name(name);
    position.label = classes_name(planner->classes, ".%s", name);
    if (!ends_with(owner, "(unnamed)"))
        position.field =
            classes_name(planner->classes, "%s.%s",
                         classes_text(planner->classes, plan_name(planner, plan)), name);
    return position;
}

/* A Rust enum has a tag, unless only one of its variants can exist. */
static void plan_variants(struct planner *planner, struct plan *plan, const member_vec *members)
{
    const struct type_member *tag = members->at->role == MEMBER_TAG ? members->at : NULL;
    size_t choice = open_block(plan, (struct step){.action = DO_SWITCH,
                                                   .offset = tag ? tag->offset : 0,
                                                   .value = tag ? MIN(tag->type->size, 8) : 0});
    vec_each (member, members)
        if (member->role == MEMBER_VARIANT || member->role == MEMBER_LAST_VARIANT)
            add_nested(planner, plan,
                       (struct step){.action = DO_CASE,
                                     .value = member->value,
                                     .is_default = member->role == MEMBER_LAST_VARIANT},
                       member->type, position_of(planner, plan, member), true);
    close_choice(plan, choice);
}

static void plan_struct(struct planner *planner, struct plan *plan)
{
    const member_vec *members = type_members(plan->type);
    if (members->len && members->at->role >= MEMBER_TAG) {
        plan_variants(planner, plan, members);
        return;
    }
    for (size_t i = 0; i < members->len; i++) {
        const struct type_member *member = &members->at[i];
        size_t first = plan->steps.len;
        struct position position = position_of(planner, plan, member);
        /* Rust orders fields as it likes. */
        position.is_last = i && i + 1 == members->len && member->offset >= member[-1].offset;
        plan->is_polymorphic |=
            member->role == MEMBER_VIRTUAL_BASE || runtimes_is_vtable_member(member->name) ||
            (member->role == MEMBER_BASE && plan_of(planner, member->type)->is_polymorphic);
        if (member->role == MEMBER_VIRTUAL_BASE)
            add_nested(planner, plan,
                       (struct step){.action = DO_VIRTUAL_BASE, .value = member->value},
                       member->type, (struct position){0}, false);
        else if (member->role != MEMBER_BITS)
            add_value(planner, plan, member->type, position);
        if (member->type->form == TYPE_POINTER && plan->steps.len > first)
            describe_pointer(&plan->steps.at[first], members, i);
    }
}

static void plan_union(struct planner *planner, struct plan *plan)
{
    const member_vec *members = type_members(plan->type);
    size_t choice = open_block(plan, (struct step){.action = DO_UNION});
    vec_each (member, members)
        add_nested(planner, plan, (struct step){.action = DO_CASE}, member->type,
                   position_of(planner, plan, member), false);
    close_choice(plan, choice);
}

static void plan_array(struct planner *planner, struct plan *plan)
{
    const struct type *element = type_target(plan->type);
    uint64_t stride = plan_of(planner, element)->size, count = plan->type->count;
    plan->has_tail = count <= 1;
    if (stride)
        add_nested(planner, plan,
                   (struct step){
                       .action = DO_ARRAY, .value = count, .stride = stride, .is_open = count <= 1},
                   element, (struct position){0}, false);
}

static void plan_pointer(struct plan *plan)
{
    const struct type *target = type_target(plan->type);
    vec_push(&plan->steps, {.action = target->form == TYPE_FUNCTION ? DO_CHECK : DO_POINTER,
                            .type = target,
                            .owns = runtimes_is_owning_pointer(type_name(plan->type))});
}

static void plan_alternatives(struct planner *planner, struct plan *plan,
                              const struct container *row, struct part tag)
{
    size_t choice = open_block(
        plan,
        (struct step){.action = DO_SWITCH, .offset = tag.offset, .value = MIN(tag.type->size, 8)});
    const struct type *type;
    for (size_t i = 0; i < MAX_CASES && (type = type_argument(plan->type, i)); i++)
        add_nested(planner, plan,
                   (struct step){.action = DO_CASE, .value = i + (row->shape == SHAPE_OPTIONAL)},
                   type, (struct position){0}, true);
    close_choice(plan, choice);
}

static void plan_wrapper(struct planner *planner, struct plan *plan, const struct container *row)
{
    plan_struct(planner, plan);
    AUTO_FREE char *argument = type_name_first_argument(type_name(plan->type));
    vec_each (step, &plan->steps) {
        if (row->shape == SHAPE_WRAPPER)
            step->name = plan_name(planner, plan);
        step->is_text |= row->is_text;
        step->owns |= row->shape == SHAPE_OWNER;
        step->is_to_array |= row->shape == SHAPE_OWNER && argument && ends_with(argument, "[]");
    }
}

/* The pointer to what has no size of its own is two words. */
static void widen(struct step *step, struct part pointer)
{
    struct part data, extra;
    if (!member_find(pointer.type, step->container->inner_parts[0], &data) ||
        !member_find(pointer.type, step->container->inner_parts[1], &extra))
        return;
    step->parts[0] = pointer.offset + data.offset;
    step->parts[1] = pointer.offset + extra.offset;
    step->part_count = 2;
    step->is_dynamic = extra.type->form == TYPE_POINTER;
}

/* libc++ only declares the element of a map's tree or table. The allocator, which is the last
 * argument, is that of the pair which the nodes really hold. */
static const struct type *element_of_allocator(const struct type *container,
                                               const struct type *declared)
{
    const struct type *allocator = NULL;
    for (size_t i = 0; i < MAX_CASES && type_argument(container, i); i++)
        allocator = type_argument(container, i);
    const struct type *element = allocator ? type_argument(allocator, 0) : NULL;
    return element && runtimes_is_internal_type(type_name(declared)) ? element : declared;
}

static void plan_container(struct planner *planner, struct plan *plan, const struct container *row,
                           const struct part *parts)
{
    const char *name = type_name(plan->type);
    struct step step = {.action = DO_CONTAINER,
                        .container = row,
                        .type = type_argument(plan->type, row->element),
                        .stride = row->is_text ? row->character_size(name) : 0,
                        .is_text = row->is_text,
                        .owns = !row->is_borrowed,
                        .name = plan_name(planner, plan)};
    for (; step.part_count < MAX_PARTS && row->parts[step.part_count]; step.part_count++)
        step.parts[step.part_count] = parts[step.part_count].offset;
    if (row->shape == SHAPE_WIDE || row->shape == SHAPE_COUNTED_BOX)
        widen(&step, row->shape == SHAPE_WIDE ? (struct part){0, plan->type} : parts[0]);
    if (row->shape == SHAPE_WIDE || row->shape == SHAPE_B_TREE)
        step.type = type_target(parts[0].type);
    if (row->shape == SHAPE_NODES && step.type && step.type->form == TYPE_OPAQUE)
        step.type = element_of_allocator(plan->type, step.type);
    /* gcc leaves out the arguments of some templates. */
    if (!step.type && row->shape == SHAPE_SHARED)
        step.type = type_target(parts[1].type);
    if (!step.type && row->shape == SHAPE_RANGE && parts[0].type->form == TYPE_POINTER)
        step.type = type_target(parts[0].type);
    if (row->points_to_text)
        step.is_text = row->points_to_text(name);
    plan->size = row->size ? row->size : plan->size;
    if (step.type || row->is_text)
        vec_push(&plan->steps, step);
}

static void fill(struct planner *planner, struct plan *plan)
{
    struct part parts[MAX_PARTS];
    enum type_form form = plan->type->form;
    bool is_named = form == TYPE_OPAQUE || form >= TYPE_STRUCT;
    const struct container *row = is_named ? runtimes_find_container(plan->type, parts) : NULL;
    plan->is_internal = is_named && runtimes_is_internal_type(type_name(plan->type));
    if (row && row->shape >= SHAPE_OWNER)
        plan_wrapper(planner, plan, row);
    else if (row && row->shape < SHAPE_OPTIONAL)
        plan_container(planner, plan, row, parts);
    else if (row && type_argument(plan->type, 0))
        plan_alternatives(planner, plan, row, parts[0]);
    else if (form == TYPE_STRUCT)
        plan_struct(planner, plan);
    else if (form == TYPE_UNION)
        plan_union(planner, plan);
    else if (form == TYPE_ARRAY)
        plan_array(planner, plan);
    else if (form == TYPE_POINTER)
        plan_pointer(plan);
}

struct plan *plan_of(struct planner *planner, const struct type *type)
{
    while (planner->of_type.len <= type->number)
        vec_push(&planner->of_type, NULL);
    struct plan *plan = planner->of_type.at[type->number];
    if (plan)
        return plan;
    planner->of_type.at[type->number] = plan = alloc_zeroed(1, sizeof *plan);
    *plan = (struct plan){.type = type, .size = type->size};
    /* Until it is whole, a type that contains itself finds an empty plan. */
    struct plan made = *plan;
    if (++planner->depth < MAX_DEPTH)
        fill(planner, &made);
    planner->depth--;
    *plan = made;
    return plan;
}

void planner_close(struct planner *planner)
{
    vec_each (plan, &planner->of_type) {
        if (!*plan)
            continue;
        vec_free(&(*plan)->steps);
        vec_free(&(*plan)->pointers);
        alloc_free(*plan);
    }
    vec_free(&planner->of_type);
}
