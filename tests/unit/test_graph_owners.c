/* Who owns an object, and what is lost. */
#include "toy_graph.h"

#include "graph/query.h"
#include "graph/references.h"
#include "graph/typing/provisional.h"

static enum reachability reachability_of(const struct toy *toy, uint64_t address)
{
    struct graph_path path = graph_path(&toy->graph, toy_number(toy, address));
    vec_free(&path.objects);
    return path.reachability;
}

TEST(a_stronger_class_wins_even_by_a_long_path_and_an_interior_pointer)
{
    for (enum root_class strong = ROOT_VARIABLE; strong < ROOT_MAPPING; strong++) {
        for (enum root_class weak = strong + 1; weak <= ROOT_MAPPING; weak++) {
            TOY(toy);
            uint64_t shared = toy_object(toy, 32);
            toy_root(toy, "weak", weak, shared);
            toy_root(toy, "strong", strong, toy_chain(toy, 10, 32, shared + 8));
            toy_link(toy);
            assert_string_equal(toy_holder(toy, shared), "strong");
        }
    }
}

TEST(beside_an_interpreter_a_leftover_word_does_not_take_a_block_with_a_header)
{
    TOY(toy);
    uint64_t block = toy_object(toy, 4096), text = toy_object(toy, 32);
    toy_store(toy, text + 24, block + 1001);
    toy_root(toy, "near", ROOT_VARIABLE, text);
    toy_root(toy, "far", ROOT_VARIABLE, toy_chain(toy, 3, 32, block + 8));
    toy_open(toy);
    toy->graph.index.entries = alloc_zeroed(toy->graph.count, 1);
    toy_finish(toy);
    assert_string_equal(toy_holder(toy, block), "far");
}

TEST(within_a_class_the_shorter_path_wins)
{
    TOY(toy);
    uint64_t shared = toy_object(toy, 32);
    toy_root(toy, "far", ROOT_VARIABLE, toy_chain(toy, 3, 32, shared));
    toy_root(toy, "near", ROOT_VARIABLE, toy_chain(toy, 2, 32, shared));
    toy_link(toy);
    assert_string_equal(toy_holder(toy, shared), "near");
}

TEST(an_earlier_priority_wins_by_a_longer_path)
{
    TOY(toy);
    uint64_t shared = toy_object(toy, 32);
    toy_root(toy, "inner", ROOT_LOCAL, shared);
    vec_last(&toy->roots)->priority = 2;
    toy_root(toy, "outer", ROOT_LOCAL, toy_chain(toy, 5, 32, shared));
    vec_last(&toy->roots)->priority = 1;
    toy_link(toy);
    assert_string_equal(toy_holder(toy, shared), "outer");
}

/* Adds an object of 64 bytes with one pointer of this strength to a target of 32. */
static uint64_t add_source(struct toy *toy, enum edge_strength strength, uint64_t target)
{
    uint64_t source = toy->next, offsets[] = {[EDGE_INTERIOR] = 8, [EDGE_DOUBTFUL] = 32};
    toy->next += 64 + TOY_GAP;
    /* With this rounding, the last word of the object is its slack. */
    *inventory_add(&toy->inventory, source, 64, 1, (struct rounding){4, 4}) = 1;
    toy_store(toy, source + (strength == EDGE_SLACK ? 56 : 0), target + offsets[strength]);
    return source;
}

TEST(a_stronger_edge_wins_by_a_longer_path)
{
    for (enum edge_strength strong = EDGE_START; strong < EDGE_DOUBTFUL; strong++) {
        for (enum edge_strength weak = strong + 1; weak <= EDGE_DOUBTFUL; weak++) {
            TOY(toy);
            uint64_t shared = toy_object(toy, 32), source = add_source(toy, strong, shared);
            toy_root(toy, "weak", ROOT_VARIABLE, add_source(toy, weak, shared));
            toy_root(toy, "strong", ROOT_VARIABLE, toy_chain(toy, 5, 32, source));
            toy_link(toy);
            assert_int_equal(toy_owner(toy, shared), source);

            AUTO_VEC referrer_vec referrers = {0};
            assert_int_equal(graph_referrers(&toy->graph, toy_number(toy, shared), 9, &referrers),
                             2);
            assert_int_equal(vec_at(&referrers, 0).strength, strong);
            assert_int_equal(vec_at(&referrers, 1).strength, weak);
        }
    }
}

/* A cursor is one step from the object, and a table of this many pointers is `steps` from it. */
static bool table_wins(size_t pointers, size_t steps)
{
    TOY(toy);
    uint64_t shared = toy_object(toy, 32);
    toy_root(toy, "cursor", ROOT_VARIABLE, toy_chain(toy, 1, 32, shared));
    toy_root(toy, "table", ROOT_VARIABLE, toy_chain(toy, steps, 32, shared));
    for (size_t i = 1; i < pointers; i++)
        toy_root(toy, "table", ROOT_VARIABLE, toy_object(toy, 32));
    toy_link(toy);
    return !strcmp(toy_holder(toy, shared), "table");
}

TEST(sixteen_pointers_give_a_head_start_of_three_steps)
{
    assert_false(table_wins(15, 2));
    assert_true(table_wins(16, 2));
    assert_true(table_wins(16, 4));
    assert_false(table_wins(16, 5));
}

TEST(a_lost_cycle_has_one_head_and_owns_what_hangs_from_it)
{
    TOY(toy);
    uint64_t tail = toy_object(toy, 32), last = toy_object(toy, 32),
             first = toy_chain(toy, 3, 32, last);
    toy_store(toy, last, first);
    toy_store(toy, first + 16, tail);
    toy_link(toy);
    size_t direct = 0;
    for (uint32_t object = 0; object < toy->graph.count; object++)
        direct += toy->graph.owner[object] == NONE;
    assert_int_equal(direct, 1);
    assert_int_equal(toy->graph.lost, 0);
    assert_int_equal(toy_owner(toy, tail), first);
}

TEST(a_pointer_just_past_an_object_makes_it_and_its_own_possibly_lost)
{
    TOY(toy);
    uint64_t child = toy_object(toy, 32), parent = toy_chain(toy, 1, 32, child),
             lost = toy_object(toy, 32), tagged = toy_object(toy, 32);
    toy_root(toy, "end", ROOT_VARIABLE, parent + 32);
    toy_root(toy, "beyond", ROOT_VARIABLE, lost + 40);
    toy_root(toy, "tagged", ROOT_VARIABLE, tagged | 0xabULL << 56);
    toy_link(toy);
    assert_int_equal(reachability_of(toy, parent), OBJECT_POSSIBLY_LOST);
    assert_int_equal(reachability_of(toy, child), OBJECT_POSSIBLY_LOST);
    assert_int_equal(reachability_of(toy, lost), OBJECT_LOST);
    assert_int_equal(reachability_of(toy, tagged), OBJECT_REACHABLE);

    graph_finish(&toy->graph, "memory is missing");
    assert_int_equal(reachability_of(toy, lost), OBJECT_POSSIBLY_LOST);
    assert_int_equal(vec_at(&toy->graph.allocators, 0).lost_objects, 0);
}

TEST(only_a_word_that_is_proved_stale_makes_a_leak)
{
    TOY(toy);
    uint64_t buffer = toy_object(toy, 64), targets[4];
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        toy_store(toy, buffer + 16 * i, targets[i] = toy_object(toy, 32));
    toy_root(toy, "buffer", ROOT_VARIABLE, buffer);
    toy_open(toy);
    stale_words_add(&toy->graph.stale, (struct range){buffer + 16, buffer + 32}, false);
    stale_words_add(&toy->graph.stale, (struct range){buffer + 32, buffer + 48}, true);
    stale_words_sort(&toy->graph.stale);
    toy_finish(toy);
    assert_int_equal(reachability_of(toy, targets[0]), OBJECT_REACHABLE);
    assert_int_equal(reachability_of(toy, targets[1]), OBJECT_POSSIBLY_LOST);
    assert_int_equal(reachability_of(toy, targets[2]), OBJECT_LOST);
    assert_int_equal(reachability_of(toy, targets[3]), OBJECT_REACHABLE);
}

/* Three words look like a vector with one element, and its buffer has a pointer beyond that. */
static enum reachability beyond_a_likely_vector(bool trusts_patterns, bool is_contested)
{
    TOY(toy);
    uint64_t vector = toy_object(toy, 32), buffer = toy_object(toy, 64),
             beyond = toy_object(toy, 32);
    toy_store(toy, vector, buffer);
    toy_store(toy, vector + 8, buffer + 8);
    toy_store(toy, vector + 16, buffer + 64);
    toy_store(toy, buffer + 32, beyond);
    toy_root(toy, "vector", ROOT_VARIABLE, vector);
    if (is_contested)
        toy_root(toy, "other", ROOT_VARIABLE, buffer);
    toy_open(toy);
    toy->graph.runtimes.trusts_patterns = trusts_patterns;
    toy_finish(toy);
    return reachability_of(toy, beyond);
}

TEST(a_pattern_of_words_never_proves_a_leak)
{
    assert_int_equal(beyond_a_likely_vector(true, false), OBJECT_POSSIBLY_LOST);
    assert_int_equal(beyond_a_likely_vector(true, true), OBJECT_REACHABLE);
    assert_int_equal(beyond_a_likely_vector(false, false), OBJECT_REACHABLE);
}

/* A local variable has typed a buffer, and called its second half spare. A global may hold it too.
 */
static void check_provisional_claim(bool is_held_by_global)
{
    TOY(toy);
    uint64_t buffer = toy_object(toy, 64), leaf = toy_object(toy, 32),
             beyond = toy_chain(toy, 1, 32, leaf);
    toy_store(toy, buffer + 32, beyond);
    toy_store(toy, buffer + 40, beyond);
    toy_root(toy, "local", ROOT_LOCAL, buffer);
    if (is_held_by_global)
        toy_root(toy, "global", ROOT_VARIABLE, toy_chain(toy, 2, 32, buffer));
    toy_open(toy);

    struct graph *graph = &toy->graph;
    uint32_t object = toy_number(toy, buffer);
    uint32_t type = classes_add_type_info(
        &graph->classes, (struct type_info){.name = classes_name(&graph->classes, "vector")});
    graph->class_of[object] = classes_change(&graph->classes, graph->class_of[object], type, 0);
    CLEANUP(typing_free)
    struct typing typing = {.claimants = alloc_zeroed(graph->count, sizeof(uint32_t))};
    memset(typing.claimants, 0xff, graph->count * sizeof(uint32_t));
    typing.claimants[object] = graph->count + (uint32_t)graph->roots.len - 1;
    stale_words_add(&graph->stale, (struct range){buffer + 32, buffer + 64}, false);
    vec_push(&typing.provisional_claims, {.object = object, .type_info = type, .stale_count = 1});
    *map_at(&typing.provisional_of_object, object) = 0;
    provisional_settle(&typing, graph);
    toy->options.typing = &typing;
    toy_finish(toy);

    assert_string_equal(toy_holder(toy, buffer), is_held_by_global ? "global" : "local");
    assert_string_equal(toy_holder(toy, leaf), is_held_by_global ? "global" : ROOT_POSSIBLY_LOST);
    assert_int_equal(graph_class(graph, object)->type_info, is_held_by_global ? 0 : type);
}

TEST(a_provisional_type_stands_until_another_holds_the_buffer)
{
    check_provisional_claim(false);
    check_provisional_claim(true);
}

/* A new set: what the roots reach by reading the toy's words, with or without pointers just past.
 */
static uint64_t *mark_by_words(const struct toy *toy, bool counts_ends)
{
    const struct object_index *index = &toy->graph.index;
    uint64_t *marked = bits_new(index->count);
    AUTO_VEC u64_vec words = {0};
    vec_each (root, &toy->roots)
        vec_push(&words, root->word);
    while (words.len) {
        uint64_t word = words.at[--words.len];
        struct slot slot = index_find(index, word);
        if (!slot.size && counts_ends)
            slot = index_find(index, word - 1);
        if (!slot.size || !bits_add(marked, slot.object))
            continue;
        for (uint64_t at = slot.start; at < slot.start + slot.size; at += 8)
            vec_push(&words, memory_pointer(&toy->memory, at));
    }
    return marked;
}

TEST(in_random_heaps_the_lost_are_what_no_word_leads_to)
{
    size_t seen[3] = {0};
    for (uint64_t seed = 0; seed < 100; seed++) {
        TOY(toy);
        toy_randomize(toy, seed, 200, true);
        toy_link(toy);
        const struct graph *graph = &toy->graph;
        AUTO_FREE uint64_t *surely = mark_by_words(toy, false),
                           *possibly = mark_by_words(toy, true), *earlier = bits_new(graph->count);
        for (uint32_t i = 0; i < graph->count; i++) {
            uint32_t object = graph->order[i], owner = graph->owner[object];
            assert_true(owner >= graph->count || bits_has(earlier, owner));
            assert_true(bits_add(earlier, object));
            assert_int_equal(i < graph->reached, bits_has(surely, object));
            assert_int_equal(i < graph->lost, bits_has(possibly, object));
            seen[(i >= graph->reached) + (i >= graph->lost)]++;
        }
    }
    assert_true(seen[0] && seen[1] && seen[2]);
}

TEST(the_parallel_search_gives_the_result_of_the_serial_one)
{
    enum { COUNT = 2000 };
    static const uint32_t job_sizes[] = {1, 7, 64};
    for (uint64_t seed = 0; seed < 4; seed++) {
        TOY(toy);
        toy_randomize(toy, seed, COUNT, true);
        /* This object has more edges than a small job has space for. */
        uint64_t hub = toy_object(toy, 8 * 300);
        for (size_t i = 0; i < 300; i++)
            toy_store(toy, hub + 8 * i, vec_at(&toy->inventory.spans, 5 * i).start);
        toy_root(toy, "hub", ROOT_VARIABLE, hub);
        toy->options.objects_in_a_job = COUNT; /* Two such jobs are never filled. */
        toy_link(toy);
        AUTO_VEC u32_vec owner = {0}, order = {0};
        vec_append(&owner, toy->graph.owner, toy->graph.count);
        vec_append(&order, toy->graph.order, toy->graph.count);
        for (size_t i = 0; i < COUNT_OF(job_sizes); i++) {
            toy->options.objects_in_a_job = job_sizes[i];
            toy_link(toy);
            assert_memory_equal(toy->graph.owner, owner.at, owner.len * sizeof *owner.at);
            assert_memory_equal(toy->graph.order, order.at, order.len * sizeof *order.at);
        }
    }
}

TEST(an_address_is_located_and_references_are_listed_once)
{
    TOY(toy);
    uint64_t source = toy_object(toy, 64), own = toy_object(toy, 32), other = toy_object(toy, 32);
    toy_store(toy, source, own + 8);
    toy_store(toy, source + 16, other);
    toy_store(toy, source + 40, own);
    toy_root(toy, "source", ROOT_VARIABLE, source);
    toy_root(toy, "other", ROOT_VARIABLE, other);
    toy_link(toy);
    struct graph_location location = graph_locate(&toy->graph, source + 63);
    assert_int_equal(location.slot.start, source);
    assert_string_equal(location.allocator, "toy");
    assert_int_equal(graph_locate(&toy->graph, source + 64).object, NONE);

    AUTO_VEC ranked_reference_vec references = {0};
    uint64_t held[3] = {1, 1, 1};
    held[toy_number(toy, own)] = 2;
    assert_int_equal(references_of_object(&toy->graph, held, location.object, 1, &references), 2);
    assert_int_equal(references.len, 1);
    assert_int_equal(references.at[0].object, toy_number(toy, own));
    assert_int_equal(references.at[0].strength, EDGE_START);
    references.len = 0;
    held[toy_number(toy, other)] = 3;
    references_of_object(&toy->graph, held, location.object, 2, &references);
    assert_int_equal(vec_at(&references, 0).object, toy_number(toy, other));
    assert_int_equal(references.at[0].offset, 16);
}

TEST(the_end_of_a_text_only_looks_like_a_pointer)
{
    static const struct {
        const char *before;
        uint64_t offset;
        bool is_reached;
    } cases[] = {{"all text", 'x', false},
                 {"seven ch", 0x0100 + 'x', true}, /* The byte after the x is no end. */
                 {"all text", 0x08, true},
                 {"7 chars", 'x', true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        TOY(toy);
        uint64_t target = toy_object(toy, 1024), text = toy_object(toy, 32), before;
        memcpy(&before, cases[i].before, sizeof before);
        toy_store(toy, text, before);
        toy_store(toy, text + 8, target + cases[i].offset);
        toy_root(toy, "text", ROOT_VARIABLE, text);
        toy_link(toy);
        assert_int_equal(toy->graph.reached, 1 + cases[i].is_reached);
        assert_int_equal(toy->graph.lost, 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_end_of_a_text_only_looks_like_a_pointer),
        cmocka_unit_test(a_stronger_class_wins_even_by_a_long_path_and_an_interior_pointer),
        cmocka_unit_test(beside_an_interpreter_a_leftover_word_does_not_take_a_block_with_a_header),
        cmocka_unit_test(within_a_class_the_shorter_path_wins),
        cmocka_unit_test(an_earlier_priority_wins_by_a_longer_path),
        cmocka_unit_test(a_stronger_edge_wins_by_a_longer_path),
        cmocka_unit_test(sixteen_pointers_give_a_head_start_of_three_steps),
        cmocka_unit_test(a_lost_cycle_has_one_head_and_owns_what_hangs_from_it),
        cmocka_unit_test(a_pointer_just_past_an_object_makes_it_and_its_own_possibly_lost),
        cmocka_unit_test(only_a_word_that_is_proved_stale_makes_a_leak),
        cmocka_unit_test(a_pattern_of_words_never_proves_a_leak),
        cmocka_unit_test(a_provisional_type_stands_until_another_holds_the_buffer),
        cmocka_unit_test(in_random_heaps_the_lost_are_what_no_word_leads_to),
        cmocka_unit_test(the_parallel_search_gives_the_result_of_the_serial_one),
        cmocka_unit_test(an_address_is_located_and_references_are_listed_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
