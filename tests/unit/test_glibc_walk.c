/* The walk over glibc's chunks, on heaps whose every chunk is known. */
#include "unit.h"

#include "toy_arena.h"

struct outcome {
    struct walk walk;
    toy_chunk_vec chunks;
    note_vec notes;
};

static void keep_chunk(void *context, const struct chunk *chunk)
{
    vec_push((toy_chunk_vec *)context, *chunk);
}

static void walk_toy(const struct toy_glibc *toy, struct outcome *outcome)
{
    *outcome = (struct outcome){.walk = {.glibc = &toy->glibc,
                                         .memory = &toy->target.memory,
                                         .visit = keep_chunk,
                                         .context = &outcome->chunks,
                                         .notes = &outcome->notes}};
    arenas_walk(&outcome->walk);
}

static void outcome_free(struct outcome *outcome)
{
    walk_free(&outcome->walk);
    vec_free(&outcome->chunks);
    notes_free(&outcome->notes);
}

static const struct chunk *chunk_at(const struct outcome *outcome, uint64_t address)
{
    vec_each (chunk, &outcome->chunks)
        if (chunk->range.start == address && chunk->range.end > address)
            return chunk;
    return NULL;
}

static bool has_chunk(const struct outcome *outcome, const struct chunk *made)
{
    const struct chunk *found = chunk_at(outcome, made->range.start);
    return found && found->range.end == made->range.end && found->state == made->state &&
           found->arena == made->arena && found->is_mapped == made->is_mapped;
}

static void assert_damaged(const struct outcome *outcome)
{
    assert_true(outcome->walk.faults && notes_are_partial(&outcome->notes));
    assert_non_null(notes_find(&outcome->notes, NOTE_CHUNKS_DAMAGED));
}

static void fill_at_random(struct toy_glibc *toy, uint64_t *seed)
{
    static const enum chunk_state states[] = {CHUNK_LIVE, CHUNK_CACHED, CHUNK_FAST, CHUNK_FREE};
    for (int i = 0; i < 200; i++) {
        unsigned arena = next_random(seed) % 2;
        enum chunk_state state = states[next_random(seed) % COUNT_OF(states)];
        /* A fastbin takes chunks up to 128 bytes, and the tcache up to 1,040. */
        toy_add(toy, arena, 32 + 16 * (next_random(seed) % (state == CHUNK_FAST ? 7 : 64)), state);
        if (state == CHUNK_FREE)
            toy_add(toy, arena, 48, CHUNK_LIVE);
    }
    for (uint64_t count = next_random(seed) % 4; count; count--)
        toy_add_mmapped(toy, 4096 * (1 + next_random(seed) % 16));
}

TEST(every_chunk_of_a_sound_heap_is_visited_once_with_its_state)
{
    for (uint64_t seed = 0, round = 0; round < 40; round++) {
        CLEANUP(toy_glibc_free) struct toy_glibc toy;
        CLEANUP(outcome_free) struct outcome outcome;
        toy_glibc_init(&toy, round % 2);
        fill_at_random(&toy, &seed);
        walk_toy(&toy, &outcome);
        assert_int_equal(outcome.notes.len, 0);
        assert_int_equal(outcome.walk.faults | outcome.walk.unknown_bytes, 0);
        vec_each (made, &toy.made)
            assert_true(has_chunk(&outcome, made));
        uint64_t bytes = 0;
        vec_each (chunk, &outcome.chunks)
            bytes += chunk->range.end - chunk->range.start;
        assert_int_equal(bytes, 2 * TOY_PART + *toy_at(&toy, TOY_MP + AT_MMAPPED_MEM));
        for (unsigned i = 0; i < 2; i++)
            assert_true(
                has_chunk(&outcome, &(struct chunk){.range = {toy.arenas[i].top, toy.arenas[i].end},
                                                    .state = CHUNK_TOP,
                                                    .arena = i}));
    }
}

TEST(a_chunk_of_an_arena_may_use_the_first_word_of_the_next)
{
    CLEANUP(toy_glibc_free) struct toy_glibc toy;
    CLEANUP(outcome_free) struct outcome outcome;
    toy_glibc_init(&toy, true);
    uint64_t small = toy_add(&toy, 0, 48, CHUNK_LIVE), large = toy_add_mmapped(&toy, 8192);
    walk_toy(&toy, &outcome);
    assert_int_equal(chunk_at(&outcome, small)->usable.start, small + 16);
    assert_int_equal(chunk_at(&outcome, small)->usable.end, small + 56);
    assert_int_equal(chunk_at(&outcome, large)->usable.end, large + 8192);
}

TEST(an_overflow_loses_only_the_chunk_whose_header_it_overwrote)
{
    for (unsigned arena = 0; arena < 2; arena++) {
        CLEANUP(toy_glibc_free) struct toy_glibc toy;
        CLEANUP(outcome_free) struct outcome outcome;
        toy_glibc_init(&toy, true);
        uint64_t culprit = toy_add(&toy, arena, 64, CHUNK_LIVE);
        uint64_t victim = toy_add(&toy, arena, 96, CHUNK_LIVE);
        for (int i = 0; i < 50; i++)
            toy_add(&toy, arena, 80, CHUNK_LIVE);
        memset(toy_at(&toy, culprit + 16), 'A', 64);
        walk_toy(&toy, &outcome);
        assert_damaged(&outcome);
        assert_int_equal(outcome.walk.unknown_bytes, 96);
        assert_int_equal(chunk_at(&outcome, victim)->state, CHUNK_UNKNOWN);
        vec_each (made, &toy.made)
            assert_true(made->range.start == victim || has_chunk(&outcome, made));
    }
}

TEST(a_double_free_ends_the_walk_of_its_tcache_bin)
{
    CLEANUP(toy_glibc_free) struct toy_glibc toy;
    CLEANUP(outcome_free) struct outcome outcome;
    toy_glibc_init(&toy, true);
    uint64_t twice = toy_add(&toy, 0, 64, CHUNK_CACHED);
    toy_add(&toy, 0, 64, CHUNK_CACHED);
    toy_push_tcache(&toy, twice, 64);
    walk_toy(&toy, &outcome);
    assert_damaged(&outcome);
    vec_each (made, &toy.made)
        assert_true(has_chunk(&outcome, made));
}

TEST(a_write_to_a_freed_chunk_is_damage)
{
    static const enum chunk_state states[] = {CHUNK_CACHED, CHUNK_FAST, CHUNK_FREE};
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        CLEANUP(toy_glibc_free) struct toy_glibc toy;
        CLEANUP(outcome_free) struct outcome outcome;
        toy_glibc_init(&toy, true);
        uint64_t freed = toy_add(&toy, 0, 64, states[i]);
        toy_add(&toy, 0, 64, CHUNK_LIVE);
        memset(toy_at(&toy, freed + 16), 'A', 8);
        walk_toy(&toy, &outcome);
        assert_damaged(&outcome);
    }
}

TEST(a_broken_list_of_arenas_leaves_the_result_unbounded)
{
    CLEANUP(toy_glibc_free) struct toy_glibc toy;
    CLEANUP(outcome_free) struct outcome outcome;
    toy_glibc_init(&toy, true);
    *toy_at(&toy, toy.arenas[1].address + AT_NEXT) = toy.arenas[1].address;
    walk_toy(&toy, &outcome);
    assert_damaged(&outcome);
    assert_true(outcome.walk.is_unbounded);
    assert_int_equal(outcome.walk.arenas.len, 2);
}

TEST(an_overwritten_size_is_never_taken_for_a_sound_heap)
{
    for (uint64_t seed = 1, round = 0; round < 200; round++) {
        CLEANUP(toy_glibc_free) struct toy_glibc toy;
        CLEANUP(outcome_free) struct outcome outcome;
        toy_glibc_init(&toy, true);
        fill_at_random(&toy, &seed);
        struct range hit = vec_at(&toy.made, next_random(&seed) % toy.made.len).range;
        /* A size that ends inside its own chunk leads to data. One that ended at a later header
         * would merge chunks, and nothing could show that. */
        uint64_t sizes[] = {0, UINT64_MAX, next_random(&seed), *toy_at(&toy, hit.start + 8) - 16};
        *toy_at(&toy, hit.start + 8) = sizes[round % COUNT_OF(sizes)];
        walk_toy(&toy, &outcome);
        assert_true(notes_are_partial(&outcome.notes));
        vec_each (chunk, &outcome.chunks)
            assert_true(TOY_START <= chunk->range.start && chunk->range.start <= chunk->range.end &&
                        chunk->range.end <= TOY_START + 4 * TOY_PART);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_chunk_of_a_sound_heap_is_visited_once_with_its_state),
        cmocka_unit_test(a_chunk_of_an_arena_may_use_the_first_word_of_the_next),
        cmocka_unit_test(an_overflow_loses_only_the_chunk_whose_header_it_overwrote),
        cmocka_unit_test(a_double_free_ends_the_walk_of_its_tcache_bin),
        cmocka_unit_test(a_write_to_a_freed_chunk_is_damage),
        cmocka_unit_test(a_broken_list_of_arenas_leaves_the_result_unbounded),
        cmocka_unit_test(an_overwritten_size_is_never_taken_for_a_sound_heap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
