#include "unwind/frames/locals.h"

#include "base/map.h"
#include "unwind/dwarf/unit_functions.h"
#include "unwind/dwarf/unit_index.h"
#include "unwind/frames/expression.h"

/* These bound the recursion and the memory if the DWARF is damaged. */
enum { MAX_NESTING = 512, MAX_VARIABLES = 1 << 14 };
#define MAX_VARIABLE_SIZE (1ULL << 32)

struct expression {
    Dwarf_Op *operations;
    size_t count;
};

struct variable {
    const char *name;
    unsigned depth;
    uint64_t size;
    struct expression location;
    struct debug_entry entry;
};

struct scope {
    struct expression frame_base;
    size_t first, count; /* of its variables */
};

struct locals {
    VEC(struct variable) variables;
    VEC(struct scope) scopes;
    struct map scope_of_address;
};

struct locals *locals_open(void)
{
    return alloc_zeroed(1, sizeof(struct locals));
}

void locals_close(struct locals **locals)
{
    vec_free(&(*locals)->variables);
    vec_free(&(*locals)->scopes);
    map_free(&(*locals)->scope_of_address);
    alloc_free(*locals);
}

static struct expression expression_at(Dwarf_Die *die, unsigned name, uint64_t address)
{
    Dwarf_Attribute attribute;
    struct expression found = {0};
    if (!dwarf_attr(die, name, &attribute) ||
        dwarf_getlocation_addr(&attribute, address, &found.operations, &found.count, 1) < 1)
        return (struct expression){0};
    return found;
}

/* Returns the variable's size. If its class is only declared in this unit, assumes one word, which
 * surely belongs to it. */
static uint64_t size_of(Dwarf_Die *variable)
{
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    Dwarf_Word size;
    bool is_known =
        dwarf_formref_die(dwarf_attr_integrate(variable, DW_AT_type, &attribute), &type) &&
        !dwarf_aggregate_size(&type, &size);
    return is_known ? size : 8;
}

static void add_variables(struct locals *locals, struct scope *scope, Dwarf_Die *parent,
                          uint64_t address, unsigned depth, unsigned nesting)
{
    Dwarf_Die die;
    if (nesting == MAX_NESTING || dwarf_child(parent, &die))
        return;
    do {
        int tag = dwarf_tag(&die);
        bool is_inlined = tag == DW_TAG_inlined_subroutine;
        if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) {
            struct variable variable = {die_text(&die, DW_AT_name),
                                        depth,
                                        0,
                                        expression_at(&die, DW_AT_location, address),
                                        {die.addr, die.cu}};
            if (!variable.name || !variable.location.count)
                continue;
            variable.size = size_of(&die);
            vec_push(&locals->variables, variable);
            scope->count++;
        } else if ((is_inlined || tag == DW_TAG_lexical_block) && dwarf_haspc(&die, address) > 0) {
            add_variables(locals, scope, &die, address, depth + is_inlined, nesting + 1);
        }
    } while (scope->count < MAX_VARIABLES && !dwarf_siblingof(&die, &die));
}

struct function_search {
    uint64_t address;
    Dwarf_Die found;
};

static bool look_at_function(void *context, Dwarf_Die *function)
{
    struct function_search *search = context;
    if (dwarf_haspc(function, search->address) > 0)
        search->found = *function;
    return !search->found.addr;
}

static struct scope read_scope(struct locals *locals, struct debug_info *info, uint64_t address)
{
    struct scope scope = {.first = locals->variables.len};
    const struct unit_range *range = unit_index_find(info, address);
    Dwarf_Die unit, content;
    struct function_search search = {.address = address};
    if (range && unit_entry(info, 0, range->unit, &unit) && unit_content(info, 0, &unit, &content))
        unit_each_function(&content, look_at_function, &search);
    if (search.found.addr) {
        scope.frame_base = expression_at(&search.found, DW_AT_frame_base, address);
        add_variables(locals, &scope, &search.found, address, 0, 0);
    }
    return scope;
}

static void locate(const struct variable *variable, const struct evaluation *context,
                   local_vec *found)
{
    const Dwarf_Op *operations = variable->location.operations;
    uint64_t offset = 0;
    for (size_t start = 0, end; start < variable->location.count; start = end + 1) {
        for (end = start; end < variable->location.count && operations[end].atom != DW_OP_piece;)
            end++;
        struct local local = {.name = variable->name,
                              .depth = variable->depth,
                              .variable = variable->entry,
                              .offset = offset,
                              .size = end < variable->location.count ? operations[end].number : 0};
        uint64_t size = local.size ? local.size : variable->size;
        struct value_location where = expression_evaluate(context, operations + start, end - start);
        offset += local.size;
        if (where.kind == IN_MEMORY && where.number < ADDRESS_LIMIT && size < MAX_VARIABLE_SIZE)
            local.range = (struct range){where.number, where.number + size};
        else if (where.kind == IN_REGISTER && frame_knows(context->frame, where.number))
            local.value = context->frame->registers[local.number = (unsigned)where.number];
        else if (where.kind == JUST_A_VALUE)
            local.value = where.number;
        else
            continue;
        local.is_in_register = where.kind == IN_REGISTER;
        vec_push(found, local);
    }
}

void locals_find(struct locals *locals, struct debug_info *info, uint64_t address,
                 const struct memory *memory, const struct stack_frame *frame, local_vec *found)
{
    uint32_t *index = map_at(&locals->scope_of_address, frame->address);
    if (*index == NONE) {
        *index = (uint32_t)locals->scopes.len;
        vec_push(&locals->scopes, read_scope(locals, info, address));
    }
    const struct scope *scope = &vec_at(&locals->scopes, *index);
    struct evaluation context = {memory, frame, 0};
    struct value_location base =
        expression_evaluate(&context, scope->frame_base.operations, scope->frame_base.count);
    if (base.kind == IN_REGISTER && frame_knows(frame, base.number))
        context.frame_base = frame->registers[base.number];
    else if (base.kind == IN_MEMORY)
        context.frame_base = base.number;
    found->len = 0;
    for (size_t i = 0; i < scope->count; i++)
        locate(&vec_at(&locals->variables, scope->first + i), &context, found);
}
