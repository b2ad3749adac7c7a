#include "graph/query.h"

#include <assert.h>

#include "base/bits.h"
#include "graph/sharing.h"

struct graph_location graph_locate(const struct graph *graph, uint64_t address)
{
    struct slot slot = index_find(&graph->index, address);
    const name_vec *allocators = &graph->index.allocators;
    return (struct graph_location){
        slot.object,
        {slot.start, slot.start + slot.size},
        slot.span && allocators->len ? vec_at(allocators, slot.span->allocator) : NULL};
}

struct graph_path graph_path(const struct graph *graph, uint32_t object)
{
    assert(object < graph->count);
    struct graph_path path = {0};
    size_t length = 1;
    uint32_t top = object;
    for (; graph->owner[top] < graph->count; top = graph->owner[top])
        length++;
    uint32_t *objects = vec_extend(&path.objects, length);
    for (; length--; object = graph->owner[object])
        objects[length] = object;
    path.root = graph_root_of(graph, top);
    if (!path.root)
        path.reachability = OBJECT_LOST;
    else if (path.root->class == ROOT_DOUBTFUL)
        path.reachability = OBJECT_POSSIBLY_LOST;
    return path;
}

uint64_t graph_referrers(const struct graph *graph, uint32_t object, size_t max,
                         referrer_vec *referrers)
{
    uint64_t count = 0;
    vec_each (root, &graph->roots)
        if (edge_target(root->edge) == object && root_is_a_word(root) && count++ < max)
            vec_push(referrers, {root, NONE, edge_strength(root->edge)});
    for (uint32_t source = 0; source < graph->count; source++) {
        enum edge_strength strongest = EDGE_STRENGTHS;
        graph_each_edge (edge, graph, source)
            if (edge_target(*edge) == object)
                strongest = MIN(strongest, edge_strength(*edge));
        if (strongest != EDGE_STRENGTHS && count++ < max)
            vec_push(referrers, {NULL, source, strongest});
    }
    return count;
}

/* It starts with all that the object owns, and lets go of whatever an edge from elsewhere reaches.
 */
struct retention {
    struct sharing_rule rule;
    uint32_t object;
    uint64_t *is_retained;
    u32_vec escaped;
};

static void let_escape(struct retention *self, uint32_t target)
{
    if (target != self->object && bits_has(self->is_retained, target)) {
        bits_remove(self->is_retained, target);
        vec_push(&self->escaped, target);
    }
}

static void follow_edges(struct retention *self, uint32_t object)
{
    graph_each_edge (edge, self->rule.paths->graph, object)
        if (edge_shares(&self->rule, object, *edge))
            let_escape(self, edge_target(*edge));
}

struct amount graph_retained(const struct paths *paths, uint32_t object)
{
    const struct graph *graph = paths->graph;
    struct retention self = {.object = object, .is_retained = bits_new(graph->count)};
    struct amount retained = {0};
    sharing_rule_open(&self.rule, paths);
    for (uint32_t i = 0; i < graph->count; i++) {
        uint32_t each = graph->order[i], owner = graph->owner[each];
        if (each == object || (owner < graph->count && bits_has(self.is_retained, owner)))
            bits_add(self.is_retained, each);
    }
    vec_each (root, &graph->roots)
        if (root_shares(&self.rule, root->class, root->edge))
            let_escape(&self, edge_target(root->edge));
    for (uint32_t each = 0; each < graph->count; each++) {
        if (!bits_has(self.is_retained, each))
            follow_edges(&self, each);
        while (self.escaped.len)
            follow_edges(&self, self.escaped.at[--self.escaped.len]);
    }
    for (uint32_t each = 0; each < graph->count; each++) {
        retained.objects += bits_has(self.is_retained, each);
        retained.bytes += bits_has(self.is_retained, each) ? graph_size(graph, each) : 0;
    }
    sharing_rule_close(&self.rule);
    alloc_free(self.is_retained);
    vec_free(&self.escaped);
    return retained;
}

uint64_t *graph_held_sizes(const struct graph *graph)
{
    uint64_t *held = alloc_table((size_t)graph->count + 1, sizeof *held);
    for (uint32_t i = graph->count; i--;) {
        uint32_t object = graph->order[i], owner = graph->owner[object];
        held[object] += graph_size(graph, object);
        if (owner < graph->count)
            held[owner] += held[object];
    }
    return held;
}
