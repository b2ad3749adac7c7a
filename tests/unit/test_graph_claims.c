/* Which of two claims gives an object its type, and which gives it its holder. */
#include "toy_graph.h"

#include "graph/typing/claims.h"

enum { FIRST, SECOND, NEITHER, TARGET = NEITHER };

struct verdict {
    int type, holder;
    bool is_followed; /* what the second claim returned */
};

/* Objects 0 and 1 each claim object 2. */
static struct verdict claim_twice(enum rank first, enum rank second, bool is_same_type)
{
    TOY(toy);
    toy_chain(toy, 2, 32, 0);
    uint64_t target = toy_object(toy, 32);
    toy_open(toy);
    struct graph *graph = &toy->graph;
    uint32_t claimants[] = {NONE, NONE, NONE}, types[2];
    uint8_t ranks[3] = {0};
    struct typing typing = {.claimants = claimants};
    struct typer typer = {.graph = graph, .result = &typing, .ranks = ranks};
    struct verdict verdict = {0};
    for (uint32_t i = FIRST; i <= SECOND; i++) {
        uint32_t name = classes_name(&graph->classes, "type %u", is_same_type ? 0 : i);
        types[i] = classes_add_type_info(&graph->classes, (struct type_info){.name = name});
        verdict.is_followed =
            claim_object(&typer, (struct claim){.slot = index_find(&graph->index, target),
                                                .type_info = types[i],
                                                .rank = i == FIRST ? first : second,
                                                .source.holder = i});
    }
    assert_int_equal(ranks[TARGET], MAX(first, second));
    uint32_t type = graph_class(graph, TARGET)->type_info;
    verdict.type = type == types[FIRST] ? FIRST : type == types[SECOND] ? SECOND : NEITHER;
    verdict.holder = (int)claimants[TARGET];
    return verdict;
}

/* In each table, a row is the first claim's rank and a column the second's, from RANK_HELD to
 * RANK_OWNED. 1 and 2 name a claim, and - neither. */
enum { RANKS = RANK_OWNED - RANK_HELD + 1 };
// clang-format off
static const char *const type_if_different[RANKS] = {
    "1222222",
    "1122222",
    "1112222",
    "1111222",
    "1111-22",
    "1111112",
    "1111111",
};
/* The first holder stays, unless it knew only the field, or the second is the object's sole owner. */
static const char *const holder[RANKS] = {
    "1222222",
    "1111112",
    "1111112",
    "1111112",
    "1111112",
    "1111112",
    "1111111",
};
/* The same type is followed again only where the first claim may not have followed all of it. */
static const char *const followed_again[RANKS] = {
    "-222222",
    "--22222",
    "---2222",
    "-------",
    "-------",
    "-------",
    "-------",
};
// clang-format on

TEST(every_pair_of_ranks)
{
    for (enum rank first = RANK_HELD; first <= RANK_OWNED; first++) {
        for (enum rank second = RANK_HELD; second <= RANK_OWNED; second++) {
            size_t row = first - RANK_HELD, column = second - RANK_HELD;
            struct verdict different = claim_twice(first, second, false),
                           same = claim_twice(first, second, true);
            assert_int_equal("12-"[different.type], type_if_different[row][column]);
            assert_int_equal(different.is_followed, different.type == SECOND);
            assert_int_equal("12"[different.holder], holder[row][column]);
            assert_int_not_equal(same.type, NEITHER);
            assert_int_equal(same.holder, different.holder);
            assert_int_equal(same.is_followed ? '2' : '-', followed_again[row][column]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pair_of_ranks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
