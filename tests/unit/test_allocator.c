/* An allocator that the program has never heard of gets a whole report, from a real process. */
#include "unit.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "report/arenas.h"
#include "report/assemble.h"
#include "report/report_build.h"
#include "toy_allocators.h"

enum { SLAB = 4096, POOLED = SLAB / TOY_SLOTS, KEPT = 10, LOST = 3 };

/* A list of pooled nodes, of which the last points to a slab. */
static void *volatile toy_list;

struct subject {
    int pid;
    struct binary_cache binaries;
    struct session session;
    struct pause_budget budget;
    struct report_data data;
};

__attribute__((noinline)) static void fill_heaps(void)
{
    void *mapping = mmap(NULL, (size_t)SLAB * TOY_SLOTS, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    toy_slabs = (struct toy_record){~(uint64_t)mapping, SLAB, 0};
    toy_list = toy_allocate(&toy_slabs);
    toy_pool = (struct toy_record){~(uint64_t)toy_allocate(&toy_slabs), POOLED, 0};
    for (int i = 0; i < KEPT; i++) {
        void **node = toy_allocate(&toy_pool);
        *node = toy_list;
        toy_list = node;
    }
    /* No address of these is ever computed, so no register or frame can hold one. */
    toy_pool.live |= ((1ULL << LOST) - 1) << (2 * KEPT);
    toy_slabs.live |= 1ULL << KEPT;
}

static int start_subject(void **state)
{
    struct subject *subject = *state = alloc_zeroed(1, sizeof *subject);
    int ready[2];
    assert_int_equal(pipe(ready), 0);
    if (!(subject->pid = fork())) {
        prctl(PR_SET_PDEATHSIG, (long)SIGKILL);
        fill_heaps();
        close(ready[1]);
        for (;;)
            pause();
    }
    close(ready[1]);
    assert_int_equal(read(ready[0], &(char){0}, 1), 0);
    close(ready[0]);

    struct error error;
    assert_true(binary_cache_open(&subject->binaries, &(struct locate_options){0}, &error));
    session_init(&subject->session, &subject->binaries, 0);
    subject->session.scope.allocators = toy_allocators;
    assert_true(session_open_process(&subject->session, subject->pid, &error));
    subject->budget.limit = 60;
    struct report_request request = {
        .graph = {.snapshot.budget = &subject->budget, .view = &(struct view){0}}};
    assert_true(report_build(&request, &subject->session, &subject->data, &error));
    return 0;
}

static int end_subject(void **state)
{
    struct subject *subject = *state;
    report_data_free(&subject->data);
    session_close(&subject->session);
    binary_cache_close(&subject->binaries);
    kill(subject->pid, SIGKILL);
    waitpid(subject->pid, NULL, 0);
    free(subject);
    return 0;
}

TEST(each_heap_has_its_own_census)
{
    const struct memory_summary *summary = &((struct subject *)*state)->data.summary;
    assert_int_equal(summary->heaps.len, 2);
    const struct census *slabs = &summary->heaps.at[0], *pool = &summary->heaps.at[1];
    assert_int_equal(slabs->parent, NONE);
    assert_int_equal(slabs->total.live_objects, 3);
    assert_int_equal(pool->parent, 0);
    assert_int_equal(pool->total.bytes[STATE_LIVE], (KEPT + LOST) * POOLED);
    assert_int_equal(pool->total.bytes[TOY_UNUSED], SLAB - (KEPT + LOST) * POOLED);
    assert_int_equal(memory_summary_own_usage(summary, 0).bytes[STATE_LIVE], 2 * SLAB);
}

TEST(the_report_uses_the_allocators_words_and_counts_each_byte_once)
{
    AUTO_DOCUMENT struct document *document = document_new();
    arenas_document(document, &((struct subject *)*state)->data.summary, &(struct view){0});
    AUTO_FREE char *text = NULL;
    FILE *out = open_memstream(&text, &(size_t){0});
    document_write_text(document, 0, out);
    document_write_json(document, out);
    fclose(out);
    assert_non_null(strstr(text, "pool's memory, inside live objects of slabs"));
    assert_non_null(strstr(text, "slots without an object"));
    AUTO_FREE char *total = text_format("\"live\": %d,", 2 * SLAB + (KEPT + LOST) * POOLED);
    assert_non_null(strstr(text, total));
}

TEST(a_holder_keeps_objects_of_both_heaps)
{
    const struct holders *holders = &((struct subject *)*state)->data.holders;
    assert_int_equal(holders->live_objects, 2 + KEPT + LOST);
    uint64_t bytes = 0;
    vec_each (holder, &holders->list)
        bytes += strcmp(holder->name, "toy_list") ? 0 : holder->bytes;
    assert_int_equal(bytes, KEPT * POOLED + SLAB);
}

TEST(each_heap_has_its_own_leaks)
{
    const struct leaks *leaks = &((struct subject *)*state)->data.leaks;
    assert_int_equal(leaks->lost.bytes, SLAB + LOST * POOLED);
    assert_int_equal(leaks->allocators.len, 2);
    assert_int_equal(leaks->allocators.at[0].lost_objects, 1);
    assert_string_equal(leaks->allocators.at[1].name, "pool");
    assert_int_equal(leaks->allocators.at[1].lost_objects, LOST);
}

TEST(an_address_belongs_to_the_innermost_heap)
{
    struct subject *subject = *state;
    CLEANUP(snapshot_free) struct snapshot snapshot;
    struct snapshot_request request = {.needs = NEED_CENSUS, .budget = &subject->budget};
    unsigned stops = subject->budget.stops;
    assert_true(snapshot_take(&subject->session, &request, &snapshot, &(struct error){0}));
    assert_int_equal(subject->budget.stops, stops + 1);
    uint64_t block = snapshot.censuses.at[1].pages.at[0].start;
    struct address_answer answer =
        assemble_address(&subject->session, &snapshot, block + POOLED + 1);
    assert_string_equal(answer.allocator, "pool");
    assert_int_equal(answer.place.range.start, block + POOLED);
    assert_string_equal(assemble_address(&subject->session, &snapshot, block - 1).allocator,
                        "slabs");
}

TEST(a_request_can_name_one_allocator_and_need_not_stop_the_process)
{
    struct subject *subject = *state;
    CLEANUP(snapshot_free) struct snapshot snapshot;
    struct snapshot_request request = {
        .needs = NEED_CENSUS, .hold = HOLD_NEVER, .allocator = "pool"};
    assert_true(snapshot_take(&subject->session, &request, &snapshot, &(struct error){0}));
    assert_int_equal(snapshot.censuses.len, 1);
    assert_int_equal(snapshot.censuses.at[0].total.live_objects, KEPT + LOST);
}

TEST(a_spent_budget_refuses_the_pause)
{
    struct subject *subject = *state;
    CLEANUP(snapshot_free) struct snapshot snapshot;
    struct pause_budget spent = {.limit = 1, .spent = 1};
    struct snapshot_request request = {.needs = NEED_OBJECTS, .budget = &spent};
    struct error error;
    assert_false(snapshot_take(&subject->session, &request, &snapshot, &error));
    assert_int_equal(error.kind, ERROR_TIMEOUT);
    assert_int_equal(spent.stops, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_heap_has_its_own_census),
        cmocka_unit_test(the_report_uses_the_allocators_words_and_counts_each_byte_once),
        cmocka_unit_test(a_holder_keeps_objects_of_both_heaps),
        cmocka_unit_test(each_heap_has_its_own_leaks),
        cmocka_unit_test(an_address_belongs_to_the_innermost_heap),
        cmocka_unit_test(a_request_can_name_one_allocator_and_need_not_stop_the_process),
        cmocka_unit_test(a_spent_budget_refuses_the_pause),
    };
#ifdef __SANITIZE_ADDRESS__
    /* The subject is a fork of this program, and would have terabytes of shadow memory to search.
     */
    print_message("skipped under AddressSanitizer\n");
    exit(EXIT_SUCCESS);
#endif
    return cmocka_run_group_tests(tests, start_subject, end_subject);
}
