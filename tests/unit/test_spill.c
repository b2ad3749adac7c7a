/* Blocks in temporary files, and the budget that sends a graph there. */
#include "unit.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/files.h"
#include "base/mapped_file.h"
#include "base/spill.h"
#include "graph/budget.h"

enum { MIB = 1 << 20 };

static int announcements;

static void announce(const char *text)
{
    assert_non_null(strstr(text, "of disk"));
    announcements++;
}

static void need_a_disk(void)
{
    AUTO_CLOSE int fd = open_temporary(&(struct error){0});
    if (disk_room(fd, 0) < 256 * MIB) {
        print_message("the folder for temporary files is on no disk with room\n");
        skip();
    }
}

static bool lies_in_a_file(const void *block)
{
    char line[512];
    bool is_found = false;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        is_found |= strtoull(line, NULL, 16) == (uintptr_t)block && strstr(line, "(deleted)");
    fclose(maps);
    return is_found;
}

TEST(a_vector_keeps_its_elements_on_the_way_into_a_file)
{
    need_a_disk();
    u32_vec early = {0}, late = {0};
    for (uint32_t i = 0; i < 2 * MIB; i++)
        vec_push(&early, i);
    spill_allow(announce);
    assert_true(spill_start(MIB, "it is large", &(struct error){0}));
    AUTO_FREE uint8_t *small = alloc_zeroed(4 * MIB - 1, 1), *large = alloc_zeroed(4 * MIB, 1);
    assert_false(lies_in_a_file(small) || lies_in_a_file(early.at));
    assert_true(lies_in_a_file(large) && !large[0] && !large[4 * MIB - 1]);
    AUTO_FREE uint8_t *scattered = alloc_scattered_table(4 * MIB, 1);
    assert_false(lies_in_a_file(scattered));
    for (uint32_t i = 0; i < 3 * MIB; i++) {
        vec_push(&early, 2 * MIB + i);
        vec_push(&late, i);
    }
    spill_stop();
    vec_reserve(&late, late.cap);
    AUTO_FREE uint8_t *afterwards = alloc_zeroed(4 * MIB, 1);
    assert_true(lies_in_a_file(early.at) && lies_in_a_file(late.at) && !lies_in_a_file(afterwards));
    for (uint32_t i = 0; i < early.len; i += 997)
        assert_true(early.at[i] == i && (i >= late.len || late.at[i] == i));
    uintptr_t was = (uintptr_t)late.at;
    vec_free(&early);
    vec_free(&late);
    assert_false(lies_in_a_file((const void *)was));
}

/* A million objects take 52 MB with room to spare, and 32 MB without. An edge takes 5 bytes. */
TEST(the_budget_prefers_ample_memory_then_files_then_tight_memory)
{
    need_a_disk();
    static const struct {
        uint64_t memory;
        bool may_spill, fits, spills;
    } cases[] = {{57000000, true, true, false},
                 {56999999, true, true, true},
                 {37000000, false, true, false},
                 {36999999, false, false, false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(budget_close)
        struct budget budget = {.objects = 1000000, .memory = cases[i].memory};
        announcements = 0;
        spill_allow(cases[i].may_spill ? announce : NULL);
        assert_int_equal(budget_raise(&budget, 1000000, &(struct error){0}), cases[i].fits);
        assert_int_equal(budget.max_edges >= 1000000, cases[i].fits);
        assert_int_equal(spill_is_on(), cases[i].spills);
        assert_int_equal(announcements, cases[i].spills);
    }
}

TEST(the_edges_have_a_limit)
{
    CLEANUP(budget_close) struct budget budget = {.objects = 1, .memory = 1ULL << 40};
    struct error error;
    assert_true(budget_raise(&budget, 1ULL << 33, &error));
    assert_false(budget_raise(&budget, 1ULL << 33, &error));
    assert_non_null(strstr(error.message, "limit of 4,294,967,295"));
}

TEST(a_mapped_file_that_shrinks_ends_the_program_with_a_message)
{
    AUTO_CLOSE int file = memfd_create("file", 0), said = memfd_create("said", 0);
    assert_int_equal(ftruncate(file, MIB), 0);
    int status, pid = fork();
    if (!pid) {
        struct bytes mapping = mapped_file_open(file, MIB);
        mapped_files_guard();
        dup2(said, STDERR_FILENO);
        _exit(ftruncate(file, 0) ? 2 : mapping.at[MIB - 1]);
    }
    char text[256] = "";
    waitpid(pid, &status, 0);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == 1);
    assert_true(pread(said, text, sizeof text - 1, 0) > 0 && strstr(text, "has shrunk"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_vector_keeps_its_elements_on_the_way_into_a_file),
        cmocka_unit_test(the_budget_prefers_ample_memory_then_files_then_tight_memory),
        cmocka_unit_test(the_edges_have_a_limit),
        cmocka_unit_test(a_mapped_file_that_shrinks_ends_the_program_with_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
