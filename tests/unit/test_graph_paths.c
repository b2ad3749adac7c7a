/* The folding of owners into paths, and retained sizes. */
#include "toy_graph.h"

#include "graph/dominators.h"
#include "graph/query.h"
#include "graph/retained_sizes.h"
#include "graph/subgraph.h"

static void assert_path(const struct toy *toy, uint64_t address, const char *expected)
{
    CLEANUP(paths_close) struct paths paths;
    paths_open(&paths, &toy->graph);
    AUTO_FREE char *path = paths_join(&paths, paths.of_object[toy_number(toy, address)], 0);
    assert_string_equal(path, expected);
}

TEST(a_list_is_one_node)
{
    TOY(toy);
    uint64_t payload = toy_object(toy, 128), last = toy_chain(toy, 1, 32, payload);
    toy_root(toy, "list", ROOT_VARIABLE, toy_chain(toy, 1000, 32, last));
    toy_link(toy);
    assert_path(toy, last, "list > 32 B");
    assert_path(toy, payload, "list > 32 B > 128 B");
}

TEST(a_tree_is_one_node_and_its_values_another)
{
    TOY(toy);
    uint64_t nodes[128], values[128];
    for (size_t i = 1; i < COUNT_OF(nodes); i++) {
        nodes[i] = toy_object(toy, 48);
        toy_store(toy, nodes[i] + 32, values[i] = toy_object(toy, 64));
        if (i > 1)
            toy_store(toy, nodes[i / 2] + 8 * (i % 2), nodes[i]);
    }
    toy_root(toy, "tree", ROOT_VARIABLE, nodes[1]);
    toy_link(toy);
    for (size_t i = 1; i < COUNT_OF(nodes); i += 9) {
        assert_path(toy, nodes[i], "tree > 48 B");
        assert_path(toy, values[i], "tree > 48 B > 64 B");
    }
}

TEST(a_list_of_alternating_sizes_is_one_mixed_node)
{
    TOY(toy);
    uint64_t last = toy_object(toy, 32), head = last;
    for (size_t i = 0; i < 100; i++)
        head = toy_chain(toy, 1, i % 2 ? 32 : 48, head);
    toy_root(toy, "list", ROOT_VARIABLE, head);
    toy_link(toy);
    /* The step from the root to the head does not recur, so the head keeps a node of its own. */
    assert_path(toy, head, "list > 32 B");
    assert_path(toy, memory_pointer(&toy->memory, head), "list > 32 B > mixed sizes");
    assert_path(toy, last, "list > 32 B > mixed sizes");
}

TEST(a_size_that_recurs_once_is_no_list)
{
    TOY(toy);
    uint64_t last = toy_object(toy, 32);
    toy_root(toy, "state", ROOT_VARIABLE, toy_chain(toy, 1, 32, toy_chain(toy, 1, 48, last)));
    toy_link(toy);
    assert_path(toy, last, "state > 32 B > 48 B > 32 B");
}

TEST(a_path_has_at_most_32_nodes)
{
    TOY(toy);
    uint64_t last = toy_object(toy, 16), head = last;
    for (size_t i = 1; i < 50; i++)
        head = toy_chain(toy, 1, 16 + 16 * i, head);
    toy_root(toy, "deep", ROOT_VARIABLE, head);
    toy_link(toy);
    CLEANUP(paths_close) struct paths paths;
    paths_open(&paths, &toy->graph);
    const struct path_node *node = &vec_at(&paths.nodes, paths.of_object[toy_number(toy, last)]);
    assert_int_equal(paths.nodes.len, 32);
    assert_int_equal(node->own.objects, 50 - 30);
    assert_int_equal(paths.nodes.at[0].held.bytes, toy->graph.index.bytes);
}

TEST(fields_follow_the_subject_of_a_roots_name)
{
    static const struct {
        struct root_name name;
        const char *expected;
    } cases[] = {
        {{.subject = "store", .storage = STORAGE_GLOBAL}, "store.items"},
        {{.subject = "cache", .storage = STORAGE_THREAD_LOCAL}, "cache.items (thread-local)"},
        {{.subject = "batch", .function = "f<a in b>", .storage = STORAGE_STACK},
         "batch.items in f<a in b> (stack)"},
        {{.subject = "[anonymous memory]", .storage = STORAGE_OTHER}, "[anonymous memory] .items"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *text = root_name_with_fields(&cases[i].name, ".items");
        assert_string_equal(text, cases[i].expected);
    }
}

/* The oracle: the bytes that the roots no longer reach without the objects in `removed`, and
 * without the roots of one name. It reads the toy's words, and not the graph's edges. */
static uint64_t bytes_released(const struct toy *toy, const uint64_t *removed,
                               const char *removed_root)
{
    const struct graph *graph = &toy->graph;
    AUTO_FREE uint64_t *marked = bits_new(graph->count);
    AUTO_VEC u64_vec words = {0};
    vec_each (root, &toy->roots)
        if (strcmp(root->name, removed_root) != 0)
            vec_push(&words, root->word);
    while (words.len) {
        struct slot slot = index_find(&graph->index, words.at[--words.len]);
        if (!slot.size || bits_has(removed, slot.object) || !bits_add(marked, slot.object))
            continue;
        for (uint64_t at = slot.start; at < slot.start + slot.size; at += 8)
            vec_push(&words, memory_pointer(&toy->memory, at));
    }
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < graph->reached; i++)
        bytes += bits_has(marked, graph->order[i]) ? 0 : graph_size(graph, graph->order[i]);
    return bytes;
}

TEST(an_object_retains_what_is_unreachable_without_it)
{
    size_t retaining_others = 0;
    for (uint64_t seed = 0; seed < 60; seed++) {
        TOY(toy);
        toy_randomize(toy, seed, 80, false);
        toy_link(toy);
        CLEANUP(paths_close) struct paths paths;
        paths_open(&paths, &toy->graph);
        for (uint32_t i = 0; i < toy->graph.reached; i++) {
            AUTO_FREE uint64_t *removed = bits_new(toy->graph.count);
            bits_add(removed, toy->graph.order[i]);
            struct amount retained = graph_retained(&paths, toy->graph.order[i]);
            assert_int_equal(retained.bytes, bytes_released(toy, removed, ""));
            retaining_others += retained.objects > 1;
        }
    }
    assert_true(retaining_others > 100);
}

TEST(the_dominator_tree_agrees_with_each_object_taken_alone)
{
    size_t retaining_others = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        TOY(toy);
        toy_randomize(toy, seed, 20 + seed, seed % 2);
        toy_link(toy);
        CLEANUP(paths_close) struct paths paths;
        paths_open(&paths, &toy->graph);
        AUTO_FREE uint64_t *all = retained_sizes(&paths);
        for (uint32_t object = 0; all && object < toy->graph.count; object++) {
            struct amount alone = graph_retained(&paths, object);
            assert_int_equal(all[object], alone.bytes);
            retaining_others += alone.objects > 1;
        }
    }
    assert_true(retaining_others > 1000);
}

TEST(the_first_example_has_the_middle_byte)
{
    enum { SMALL = 1000 };
    for (uint64_t large = SMALL / 2; large <= 2 * (uint64_t)SMALL; large *= 4) {
        struct examples examples = {0};
        for (uint64_t address = 1; address <= SMALL + 1; address++) {
            uint64_t size = address > SMALL ? large : 1;
            if (examples_want(&examples, size, SMALL + large))
                examples_offer(&examples, address, size, SMALL + large);
        }
        assert_int_equal(examples.count, MAX_EXAMPLES);
        assert_int_equal(examples.addresses[0], large > SMALL ? SMALL + 1 : 751);
    }
}

/* Whether an object below the node owns one that was folded into a node further up. */
static bool folds_out_of(const struct paths *paths, uint32_t node)
{
    for (uint32_t object = 0; object < paths->graph->count; object++) {
        uint32_t owner = graph_owner_or_self(paths->graph, object);
        if (paths_common(paths, paths->of_object[owner], node) == node &&
            paths_common(paths, paths->of_object[object], node) != node)
            return true;
    }
    return false;
}

TEST(a_node_retains_what_is_unreachable_without_its_objects)
{
    size_t sharing = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        TOY(toy);
        toy_randomize(toy, seed, 80, false);
        toy_link(toy);
        CLEANUP(paths_close) struct paths paths;
        CLEANUP(dominators_close) struct dominators dominators;
        paths_open(&paths, &toy->graph);
        dominators_open(&dominators, &paths);
        for (uint32_t i = 0; i < paths.nodes.len; i++) {
            const struct path_node *node = &paths.nodes.at[i];
            if (node->class != ROOT_VARIABLE)
                continue;
            AUTO_FREE uint64_t *removed = bits_new(toy->graph.count);
            for (uint32_t object = 0; object < toy->graph.count; object++)
                if (paths.of_object[object] == i)
                    bits_add(removed, object);
            const char *root =
                node->parent == NONE ? root_names_text(&toy->graph.root_names, node->name) : "";
            uint64_t expected = bytes_released(toy, removed, root);
            if (folds_out_of(&paths, i)) {
                assert_true(dominators.released[i] <= expected);
                continue;
            }
            assert_int_equal(dominators.released[i], expected);
            sharing += expected < node->held.bytes;
        }
    }
    assert_true(sharing > 100);
}

static uint64_t retained_by_list(enum root_class class_of_cursor, bool points_at_head)
{
    TOY(toy);
    uint64_t middle = toy_chain(toy, 4, 32, 0), head = toy_chain(toy, 6, 32, middle);
    toy_root(toy, "list", ROOT_VARIABLE, head);
    toy_root(toy, "cursor", class_of_cursor, toy_chain(toy, 8, 48, points_at_head ? head : middle));
    toy_link(toy);
    CLEANUP(paths_close) struct paths paths;
    CLEANUP(dominators_close) struct dominators dominators;
    paths_open(&paths, &toy->graph);
    dominators_open(&dominators, &paths);
    uint64_t bytes =
        dominators.released[paths.nodes.at[paths.of_object[toy_number(toy, head)]].parent];
    assert_int_equal(graph_retained(&paths, toy_number(toy, head)).bytes, bytes);
    return bytes;
}

TEST(what_lowers_a_retained_size)
{
    assert_int_equal(retained_by_list(ROOT_VARIABLE, false), 6 * 32);
    /* A weaker class does not, and a variable that is one pointer goes with its object. */
    assert_int_equal(retained_by_list(ROOT_STACK, false), 10 * 32);
    assert_int_equal(retained_by_list(ROOT_VARIABLE, true), 10 * 32);
}

TEST(a_subgraph_has_every_byte_once)
{
    TOY(toy);
    toy_randomize(toy, 1, 300, true);
    toy_link(toy);
    CLEANUP(paths_close) struct paths paths;
    CLEANUP(subgraph_free) struct subgraph subgraph;
    paths_open(&paths, &toy->graph);
    subgraph_take(&subgraph, &paths);
    AUTO_FREE uint64_t *is_held = bits_new(subgraph.nodes.len);
    vec_each (edge, &subgraph.edges)
        if (!edge->is_weak)
            bits_add(is_held, edge->to);
    uint64_t bytes = 0;
    for (size_t i = 1; i < subgraph.nodes.len; i++) {
        assert_true(bits_has(is_held, i));
        bytes += subgraph.nodes.at[i].size;
    }
    assert_int_equal(bytes, toy->graph.index.bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_is_one_node),
        cmocka_unit_test(a_tree_is_one_node_and_its_values_another),
        cmocka_unit_test(a_list_of_alternating_sizes_is_one_mixed_node),
        cmocka_unit_test(a_size_that_recurs_once_is_no_list),
        cmocka_unit_test(a_path_has_at_most_32_nodes),
        cmocka_unit_test(fields_follow_the_subject_of_a_roots_name),
        cmocka_unit_test(an_object_retains_what_is_unreachable_without_it),
        cmocka_unit_test(a_node_retains_what_is_unreachable_without_its_objects),
        cmocka_unit_test(what_lowers_a_retained_size),
        cmocka_unit_test(the_dominator_tree_agrees_with_each_object_taken_alone),
        cmocka_unit_test(the_first_example_has_the_middle_byte),
        cmocka_unit_test(a_subgraph_has_every_byte_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
