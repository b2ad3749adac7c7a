/* Where the memory accumulates, and whose it is, in heaps that are known by construction. */
#include "graph/owners.h"
#include "toy_graph.h"

#include "suspects/interior.h"
#include "suspects/suspects.h"

enum { SEEDS = 20, NODE = 24, PAYLOAD = 200, CLIENT = 256 };
#define SUSPECTS(name) CLEANUP(suspects_free) struct suspects name = {0}

static const struct suspect_summary *find(struct toy *toy, struct suspects *suspects)
{
    toy_link(toy);
    suspects_find(&toy->graph, &(struct suspects_request){0}, suspects);
    return &vec_at(&suspects->list, 0);
}

static uint64_t new_payload(struct toy *toy, uint64_t *seed)
{
    uint64_t payload = toy_object(toy, PAYLOAD);
    for (uint64_t at = 0; at < PAYLOAD; at += 8)
        toy_store(toy, payload + at, next_random(seed) | 1ULL << 62);
    return payload;
}

struct list {
    uint64_t header, nodes[2000], payloads[2000];
};

/* A header of head, tail and length, and nodes of next, previous and payload. */
static void fill_list(struct toy *toy, struct list *list, size_t length, bool is_double,
                      uint64_t *seed)
{
    list->header = toy_object(toy, 40);
    for (size_t i = 0; i < length; i++) {
        list->nodes[i] = toy_object(toy, NODE);
        list->payloads[i] = new_payload(toy, seed);
        toy_store(toy, list->nodes[i] + 16, list->payloads[i]);
        toy_store(toy, i ? list->nodes[i - 1] : list->header, list->nodes[i]);
        toy_store(toy, list->nodes[i] + 8, i && is_double ? list->nodes[i - 1] : 0);
    }
    toy_store(toy, list->header + 8, list->nodes[length - 1]);
    toy_store(toy, list->header + 16, length);
}

/* Puts the object so many steps away from its root, so that other roots are nearer. */
static void hang(struct toy *toy, const char *root, uint64_t object, int steps)
{
    for (; steps; steps--) {
        uint64_t above = toy_object(toy, 48 + 16 * (uint64_t)steps);
        toy_store(toy, above + 8 * (uint64_t)steps, object);
        object = above;
    }
    toy_root(toy, root, ROOT_VARIABLE, object);
}

static void assert_list(const struct suspect_summary *suspect, const char *root, size_t length)
{
    assert_string_equal(suspect->anchor.root, root);
    assert_int_equal(suspect->collection.kind, CONTAINER_LIST);
    assert_int_equal(suspect->collection.length, length);
    assert_true(suspect->collection.is_checked);
    assert_int_equal(suspect->bytes, length * (NODE + PAYLOAD));
}

TEST(a_list_with_cursors_into_it_is_one_finding_under_its_header)
{
    static struct list list;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint64_t random = seed, length = 200 + next_random(&random) % 1500;
        TOY(toy);
        SUSPECTS(suspects);
        fill_list(toy, &list, length, seed % 2, &random);
        hang(toy, "queue", list.header, 3);
        toy_root(toy, "reader", ROOT_VARIABLE,
                 list.nodes[20 + next_random(&random) % (length - 40)]);
        toy_root(toy, "writer", ROOT_VARIABLE,
                 list.nodes[20 + next_random(&random) % (length - 40)]);
        assert_list(find(toy, &suspects), "queue", length);
        assert_int_equal(suspects.list.len, 1);
    }
}

static const char *owner_beside_array(size_t length, size_t slots, struct suspects *suspects)
{
    static struct list list;
    TOY(toy);
    fill_list(toy, &list, length, false, &(uint64_t){slots});
    hang(toy, "queue", list.header, 3);
    uint64_t array = toy_object(toy, 8 * length);
    for (size_t i = 0; i < slots; i++)
        toy_store(toy, array + 8 * i, list.payloads[i]);
    toy_root(toy, "ring", ROOT_VARIABLE, array);
    return find(toy, suspects)->anchor.root;
}

TEST(an_array_that_has_only_some_of_the_elements_does_not_own_them)
{
    SUSPECTS(suspects);
    owner_beside_array(1000, 880, &suspects);
    assert_list(suspects.list.at, "queue", 1000);
}

TEST(an_array_that_has_nearly_all_of_them_shares_them)
{
    SUSPECTS(suspects);
    assert_string_equal(owner_beside_array(1000, 940, &suspects), "ring");
    assert_string_equal(suspects.list.at[0].rival.root, "queue");
}

/* Returns the client with the long queue. Each client has a number and its queue in every other
 * word.
 */
static uint64_t fill_clients(struct toy *toy, size_t count, size_t usual, size_t longest,
                             uint64_t *seed)
{
    static struct list list;
    uint64_t array = toy_object(toy, 8 * count), slow = next_random(seed) % count, found = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t client = toy_object(toy, CLIENT);
        fill_list(toy, &list, i == slow ? longest : usual, true, seed);
        for (uint64_t at = 0; at < CLIENT; at += 16)
            toy_store(toy, client + at, i + 1);
        toy_store(toy, client + 72, list.header);
        toy_store(toy, array + 8 * i, client);
        found = i == slow ? client : found;
    }
    hang(toy, "clients", array, 2);
    return found;
}

TEST(one_object_among_its_like_is_found_even_if_a_global_points_to_it)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint64_t random = seed, count = 6 + next_random(&random) % 50;
        TOY(toy);
        SUSPECTS(suspects);
        uint64_t slow = fill_clients(toy, count, 6, 1500, &random);
        if (seed % 2)
            toy_root(toy, "current", ROOT_VARIABLE, slow);
        const struct suspect_summary *suspect = find(toy, &suspects);
        assert_list(suspect, "clients", 1500);
        assert_int_equal(suspect->peers, count);
        assert_int_equal(suspect->address, slow);
    }
}

TEST(an_outlier_has_half_of_the_weight)
{
    for (size_t longest = 170; longest <= 230; longest += 60) {
        TOY(toy);
        SUSPECTS(suspects);
        fill_clients(toy, 11, 20, longest, &(uint64_t){1});
        const struct suspect_summary *suspect = find(toy, &suspects);
        assert_int_equal(suspect->collection.length, longest > 200 ? longest : 11);
        assert_int_equal(suspect->peers, longest > 200 ? 11 : 0);
    }
}

static enum container_kind kind_of_slots(uint64_t seed, unsigned percent_full, size_t *length)
{
    enum { SLOTS = 2048 };
    TOY(toy);
    SUSPECTS(suspects);
    uint64_t array = toy_object(toy, 16 * (uint64_t)SLOTS);
    size_t count = 0;
    for (uint64_t i = 0; i < SLOTS; i++) {
        if (next_random(&seed) % 100 >= percent_full)
            continue;
        toy_store(toy, array + 16 * i + 8, new_payload(toy, &seed));
        count++;
    }
    toy_root(toy, "slots", ROOT_VARIABLE, array);
    const struct suspect_summary *suspect = find(toy, &suspects);
    *length = suspect->collection.length - count;
    const struct object_class *class = graph_class(&toy->graph, toy_number(toy, array));
    assert_string_equal(classes_text(&toy->graph.classes, class->path_name), "table");
    return suspect->collection.kind;
}

TEST(a_hash_table_has_empty_slots_at_random_and_an_array_has_none)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        size_t error;
        assert_int_equal(kind_of_slots(seed, 30 + 3 * (unsigned)seed, &error), CONTAINER_TABLE);
        assert_int_equal(error, 0);
        assert_int_equal(kind_of_slots(seed, 99 + seed % 2, &error), CONTAINER_ARRAY);
        assert_int_equal(error, 0);
    }
}

TEST(a_level_is_counted_whole_whether_or_not_it_is_sorted)
{
    for (size_t count = MIN_WORTH_SORTING - 1; count <= MIN_WORTH_SORTING + 2; count++) {
        TOY(toy);
        SUSPECTS(suspects);
        AUTO_VEC u64_vec rows = {0};
        uint64_t array = toy_object(toy, 8 * count), seed = count;
        for (size_t i = 0; i < count; i++) {
            size_t other = next_random(&seed) % (i + 1);
            uint64_t row = toy_object(toy, NODE);
            toy_store(toy, row + 8, toy_object(toy, 64));
            vec_push(&rows, row);
            rows.at[i] = rows.at[other];
            rows.at[other] = row;
        }
        for (size_t i = 0; i < count; i++)
            toy_store(toy, array + 8 * i, rows.at[i]);
        hang(toy, "rows", array, 1);
        const struct suspect_summary *suspect = find(toy, &suspects);
        assert_int_equal(suspect->collection.length, count);
        assert_int_equal(suspect->bytes, count * (8 + NODE + 64));
    }
}

TEST(a_tree_is_counted_whole)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint64_t random = seed, count = 100 + next_random(&random) % 3000;
        TOY(toy);
        SUSPECTS(suspects);
        uint64_t header = toy_object(toy, 16);
        for (uint64_t i = 0; i < count; i++) {
            uint64_t node = toy_object(toy, 64), place = header, next;
            toy_store(toy, node + 16, i + 1);
            while ((next = memory_pointer(&toy->memory, place)))
                place = next + 8 * (next_random(&random) % 2);
            toy_store(toy, place, node);
        }
        toy_root(toy, "index", ROOT_VARIABLE, header);
        const struct suspect_summary *suspect = find(toy, &suspects);
        assert_int_equal(suspect->collection.kind, CONTAINER_TREE);
        assert_int_equal(suspect->collection.length, count);
    }
}

TEST(a_list_of_nodes_of_many_sizes_is_one_list)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint64_t random = seed, count = 100 + next_random(&random) % 1000, next = 0;
        TOY(toy);
        SUSPECTS(suspects);
        for (uint64_t i = 0; i < count; i++) {
            uint64_t size = 32 + 8 * (next_random(&random) % 100), node = toy_object(toy, size);
            toy_store(toy, node, next);
            toy_store(toy, node + 8, size);
            next = node;
        }
        toy_root(toy, "log", ROOT_VARIABLE, next);
        const struct suspect_summary *suspect = find(toy, &suspects);
        assert_int_equal(suspect->collection.kind, CONTAINER_LIST);
        assert_in_range(suspect->collection.length, count - 1, count);
    }
}

static uint64_t distinct_values_found(uint64_t values)
{
    enum { COUNT = 4000 };
    TOY(toy);
    SUSPECTS(suspects);
    uint64_t array = toy_object(toy, 8 * (uint64_t)COUNT), random = values;
    for (uint64_t i = 0; i < COUNT; i++)
        toy_store(toy, array + 8 * i,
                  new_payload(toy, &(uint64_t){1000 * (next_random(&random) % values)}));
    toy_root(toy, "agents", ROOT_VARIABLE, array);
    return find(toy, &suspects)->distinct_values;
}

TEST(copies_are_reported_only_where_a_sample_shows_them)
{
    assert_int_equal(distinct_values_found(3), 3);
    assert_int_equal(distinct_values_found(40), 40);
    assert_int_equal(distinct_values_found(1000), 0);
}

TEST(records_show_their_stride_and_noise_shows_none)
{
    enum { WORDS = 16384 };
    static uint64_t words[WORDS];
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint64_t random = seed, stride = 6 + next_random(&random) % 600;
        for (uint64_t i = 0; i < WORDS; i++) {
            uint64_t field = i % stride, noise = next_random(&random);
            words[i] = field == 0            ? i + 1
                       : field == 1          ? 0x6f6c6c6568
                       : field == stride - 1 ? 0
                                             : noise << 8 | 1ULL << 62;
        }
        assert_int_equal(interior_find_stride(NULL, words, WORDS), 8 * stride);
        for (uint64_t i = 0; i < WORDS; i++)
            words[i] = next_random(&random) >> next_random(&random) % 64;
        assert_int_equal(interior_find_stride(NULL, words, WORDS), 0);
    }
}

/* Whatever is corrected, each object keeps one owner that points to it, and comes after that owner.
 */
TEST(corrections_keep_the_owners_a_tree)
{
    enum { COUNT = 1500 };
    static uint64_t objects[COUNT];
    for (uint64_t seed = 0; seed < 10 * (uint64_t)SEEDS; seed++) {
        uint64_t random = seed, sizes = 1 + seed % 4;
        TOY(toy);
        SUSPECTS(suspects);
        for (size_t i = 0; i < COUNT; i++)
            objects[i] = toy_object(toy, i % 300 ? 32U << next_random(&random) % sizes : 4096);
        for (size_t i = 0; i < COUNT; i++) {
            for (uint64_t word = 0; word < (i % 300 ? 1 + seed % 3 : next_random(&random) % 500);
                 word++) {
                size_t target =
                    word || seed % 5 == 0 ? next_random(&random) % COUNT : (i + 1) % COUNT;
                toy_store(toy, objects[i] + 8 * word,
                          objects[target] + (next_random(&random) % 20 ? 0 : 8));
            }
        }
        for (uint64_t i = 0; i <= seed % 4; i++)
            toy_root(toy, (const char *[]){"a", "b", "c", "d"}[i], ROOT_VARIABLE,
                     objects[next_random(&random) % COUNT]);
        uint64_t bytes = find(toy, &suspects)->bytes;
        const struct graph *graph = &toy->graph;
        AUTO_FREE uint64_t *seen = bits_new(graph->count);
        assert_true(bytes <= graph->index.bytes);
        for (uint32_t i = 0; i < graph->reached; i++) {
            uint32_t object = graph->order[i], owner = graph->owner[object];
            bool is_pointed_to =
                owner >= graph->count && edge_target(graph_root_of(graph, object)->edge) == object;
            if (owner < graph->count && bits_has(seen, owner))
                graph_each_edge (edge, graph, owner)
                    is_pointed_to |= edge_target(*edge) == object;
            assert_true(is_pointed_to && bits_add(seen, object));
        }
    }
}

TEST(a_correction_that_leaves_no_tree_is_taken_back)
{
    TOY(toy);
    SUSPECTS(suspects);
    uint64_t first = toy_object(toy, 32), second = toy_object(toy, 32), lost = toy_object(toy, 32);
    toy_store(toy, first, second);
    toy_store(toy, second, first);
    toy_store(toy, lost, second);
    toy_root(toy, "ring", ROOT_VARIABLE, first);
    find(toy, &suspects);
    struct graph *graph = &toy->graph;
    uint32_t head = graph->order[0], tail = graph->order[1], root = graph->owner[head];
    owners_change(graph, head, tail);
    assert_false(owners_reorder(graph));
    owners_change(graph, tail, graph->order[2]);
    assert_false(owners_reorder(graph));
    assert_true(graph->owner[head] == root && graph->owner[tail] == head);
    assert_true(owners_reorder(graph));
}

/* A container has some of its cursors in shards, and the others at the end of a longer way. */
static uint64_t count_elements(size_t shards, size_t near, size_t far, uint64_t seed)
{
    TOY(toy);
    SUSPECTS(suspects);
    AUTO_VEC u64_vec cursors = {0};
    enum { SHARDS = 8 };
    uint64_t container = toy_object(toy, 128), other = toy_object(toy, 1000), shard = 0;
    toy_store(toy, container + 8 * SHARDS, toy_chain(toy, 1 + seed % 3, 96, other));
    for (size_t i = 0, each = near / shards; i < near + far; i++) {
        if (i < near && i % each == 0)
            toy_store(toy, container + 8 * (i / each), shard = toy_object(toy, 8 * each + 8));
        vec_push(&cursors, toy_object(toy, CLIENT));
        toy_store(toy, *vec_last(&cursors), new_payload(toy, &seed));
        toy_store(toy, i < near ? shard + 8 * (i % each) : other + 8 * (i - near),
                  *vec_last(&cursors));
    }
    toy_root(toy, "cursors", ROOT_VARIABLE, container);
    toy_open(toy);
    struct object_classes *classes = &toy->graph.classes;
    uint32_t type =
        classes_add_type_info(classes, (struct type_info){.name = classes_name(classes, "Cursor"),
                                                          .evidence = EVIDENCE_VTABLE});
    vec_each (cursor, &cursors) {
        uint32_t *class = &toy->graph.class_of[toy_number(toy, *cursor)];
        *class = classes_change(classes, *class, type, 0);
    }
    toy_finish(toy);
    suspects_find(&toy->graph, &(struct suspects_request){0}, &suspects);
    return vec_at(&suspects.list, 0).elements.count;
}

TEST(shards_are_joined_if_they_add_three_percent)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        assert_int_equal(count_elements(8, 200, 2, seed), 8);
        assert_int_equal(count_elements(8, 200, 10 + seed, seed), 210 + seed);
    }
}

/* With these seeds, the longer way is one object. Several would be a list of their own. */
TEST(one_shard_is_given_up_if_the_others_add_a_quarter)
{
    for (uint64_t seed = 0; seed < 3 * (uint64_t)SEEDS; seed += 3) {
        assert_in_range(count_elements(1, 200, 20, seed), 195, 200);
        assert_in_range(count_elements(1, 200, 100, seed), 295, 300);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_with_cursors_into_it_is_one_finding_under_its_header),
        cmocka_unit_test(an_array_that_has_only_some_of_the_elements_does_not_own_them),
        cmocka_unit_test(an_array_that_has_nearly_all_of_them_shares_them),
        cmocka_unit_test(one_object_among_its_like_is_found_even_if_a_global_points_to_it),
        cmocka_unit_test(an_outlier_has_half_of_the_weight),
        cmocka_unit_test(a_hash_table_has_empty_slots_at_random_and_an_array_has_none),
        cmocka_unit_test(a_level_is_counted_whole_whether_or_not_it_is_sorted),
        cmocka_unit_test(a_tree_is_counted_whole),
        cmocka_unit_test(a_list_of_nodes_of_many_sizes_is_one_list),
        cmocka_unit_test(copies_are_reported_only_where_a_sample_shows_them),
        cmocka_unit_test(records_show_their_stride_and_noise_shows_none),
        cmocka_unit_test(shards_are_joined_if_they_add_three_percent),
        cmocka_unit_test(one_shard_is_given_up_if_the_others_add_a_quarter),
        cmocka_unit_test(corrections_keep_the_owners_a_tree),
        cmocka_unit_test(a_correction_that_leaves_no_tree_is_taken_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
