#include "graph/variables.h"

#include <elf.h>

#include "base/text.h"

/* The extent of the symbol around an address, which is empty if there is none. */
static struct range symbol_around(const struct graph *graph, uint64_t address)
{
    const struct module *module =
        graph->scope ? modules_find(graph->scope->modules, address) : NULL;
    if (!module || !module->binary)
        return (struct range){0};
    struct symbol symbol = {0};
    for (unsigned kind = 0; kind < SYMTAB_KINDS; kind++) {
        struct symtab table = binary_symtab(module->binary, kind);
        symtab_lookup(&table, 1U << STT_OBJECT, &(uint64_t){address - module->bias}, 1, &symbol);
    }
    uint64_t start = symbol.address + module->bias;
    return symbol.name ? (struct range){start, start + symbol.size} : (struct range){0};
}

static struct variable collect_in(const struct graph *graph, struct range range)
{
    struct variable variable = {.address = range.start};
    for (uint32_t i = 0; i < graph->roots.len; i++) {
        const struct root *root = &graph->roots.at[i];
        if (!root->address || !range_has(range, root->address))
            continue;
        variable.name = root->name;
        vec_push(&variable.roots, i);
    }
    return variable;
}

static struct variable collect_named(const struct graph *graph, uint32_t name)
{
    struct variable variable = {.name = name};
    for (uint32_t i = 0; i < graph->roots.len; i++)
        if (graph->roots.at[i].name == name)
            vec_push(&variable.roots, i);
    if (variable.roots.len)
        variable.address =
            symbol_around(graph, graph->roots.at[variable.roots.at[0]].address).start;
    return variable;
}

/* A local variable may be named without its function, if no root has just that name. */
static struct variable find_whole(const struct graph *graph, const char *name)
{
    for (int is_short = 0; is_short <= 1; is_short++) {
        for (uint32_t i = 0; i < graph->root_names.list.len; i++) {
            const struct root_name *each = &graph->root_names.list.at[i];
            if (strcmp(is_short ? each->subject : each->text, name) != 0)
                continue;
            struct variable variable = collect_named(graph, i);
            if (variable.roots.len)
                return variable;
        }
    }
    return (struct variable){0};
}

struct variable variable_named(const struct graph *graph, const char *name)
{
    struct variable whole = find_whole(graph, name);
    const char *plus = strrchr(name, '+');
    uint64_t offset;
    if (whole.roots.len || !plus || !parse_unsigned(plus + 1, 16, &offset))
        return whole;
    AUTO_FREE char *base = text_copy_n(name, (size_t)(plus - name));
    whole = find_whole(graph, base);
    vec_free(&whole.roots);
    uint64_t word = whole.address + offset;
    return whole.address ? collect_in(graph, (struct range){word, word + 1}) : whole;
}

struct variable variable_around(const struct graph *graph, uint64_t address)
{
    struct range symbol = symbol_around(graph, address);
    return collect_in(graph, symbol.end ? symbol : (struct range){address, address + 1});
}

uint32_t variable_only_target(const struct graph *graph, const struct variable *variable)
{
    uint32_t target = NONE;
    vec_each (index, &variable->roots) {
        uint32_t edge = vec_at(&graph->roots, *index).edge;
        if (edge_strength(edge) == EDGE_DOUBTFUL && variable->roots.len > 1)
            continue;
        if (target != NONE && target != edge_target(edge))
            return NONE;
        target = edge_target(edge);
    }
    return target;
}
