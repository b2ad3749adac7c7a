#include "unit.h"

#include <elf.h>
#include <sys/mman.h>

#include "base/files.h"
#include "target/core.h"

enum { PAGE = 4096, START = 0x100000, PAGES = 64, TID = 77, STACK_POINTER = 0x7000 };

/* One segment: a word in its first page, a hole, and a word in its last. */
static struct core_file write_core(uint64_t stored_pages)
{
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr notes, load;
        Elf64_Nhdr note;
        char owner[8];
        uint8_t status[336];
    } top = {
        .header = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB},
                   .e_type = ET_CORE,
                   .e_machine = EM_X86_64,
                   .e_phoff = sizeof top.header,
                   .e_phentsize = sizeof top.load,
                   .e_phnum = 2},
        .notes = {.p_type = PT_NOTE,
                  .p_offset = sizeof top.header + 2 * sizeof top.load,
                  .p_filesz = 20 + sizeof top.status},
        .load = {.p_type = PT_LOAD,
                 .p_flags = PF_R | PF_W,
                 .p_offset = PAGE,
                 .p_vaddr = START,
                 .p_filesz = PAGES * PAGE,
                 .p_memsz = PAGES * PAGE},
        .note = {5, sizeof top.status, NT_PRSTATUS},
        .owner = "CORE",
        .status = {[32] = TID, [112 + 19 * 8 + 1] = STACK_POINTER >> 8},
    };
    int fd = memfd_create("core", 0);
    assert_true(write_all(fd, &top, sizeof top));
    assert_int_equal(pwrite(fd, "first", 5, PAGE), 5);
    assert_int_equal(pwrite(fd, "last", 4, (off_t)PAGES * PAGE), 4);
    assert_int_equal(ftruncate(fd, (off_t)(1 + stored_pages) * PAGE), 0);
    return (struct core_file){.fd = fd};
}

static bool count_word(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    (void)words;
    ++*(size_t *)context;
    return true;
}

static void assert_scan(const struct core *core, uint64_t start, uint64_t end, size_t words,
                        bool whole)
{
    size_t count = 0;
    assert_int_equal(
        memory_scan(&core->target.memory, (struct range){start, end}, count_word, &count), whole);
    assert_int_equal(count, words);
}

TEST(a_hole_is_zeros_and_a_cut_is_absent)
{
    CLEANUP(core_close) struct core whole, cut;
    assert_true(core_open(&whole, write_core(PAGES), &(struct error){0}));
    assert_true(core_open(&cut, write_core(PAGES / 2), &(struct error){0}));
    assert_scan(&whole, START, START + PAGES * PAGE, 2, true);
    assert_scan(&whole, START - PAGE, START + PAGES * PAGE, 2, false);
    assert_scan(&whole, START, START + PAGES * PAGE + 8, 2, false);
    assert_scan(&cut, START, START + PAGES / 2 * PAGE, 1, true);
    assert_scan(&cut, START, START + PAGES * PAGE, 1, false);
    assert_int_equal(cut.target.read_error, 0);
}

TEST(a_failure_of_the_disk_is_told_from_a_cut)
{
    CLEANUP(core_close) struct core core;
    uint64_t word;
    assert_true(core_open(&core, write_core(PAGES), &(struct error){0}));
    assert_int_equal(ftruncate(core.file.fd, PAGE), 0);
    assert_false(memory_uint(&core.target.memory, START + (PAGES - 1) * PAGE, 8, &word));
    assert_int_not_equal(core.target.read_error, 0);
}

TEST(a_thread_has_its_id_and_registers)
{
    CLEANUP(core_close) struct core core;
    assert_true(core_open(&core, write_core(PAGES), &(struct error){0}));
    assert_int_equal(core.target.threads.len, 1);
    assert_int_equal(core.target.threads.at[0].tid, TID);
    assert_true(core.target.threads.at[0].has_registers);
    assert_int_equal(core.target.threads.at[0].in_stack, STACK_POINTER);
}

/* Zeros, text that packs, and noise that does not, in stretches that straddle the blocks. */
static void fill_unevenly(uint8_t *bytes, size_t size, unsigned *seed)
{
    for (size_t at = 0; at < size;) {
        size_t end = at + (size_t)rand_r(seed) % (3 * CORE_FILE_BLOCK);
        for (int kind = rand_r(seed) % 3; at < MIN(end, size); at++)
            bytes[at] = (uint8_t)(kind == 2 ? rand_r(seed) >> 8 : kind * (int)(at % 7));
    }
}

TEST(a_temporary_copy_reads_back_as_it_was_written)
{
    enum { RUN = 8 * CORE_FILE_BLOCK, SIZE = 5 * RUN + 777 };
    AUTO_FREE uint8_t *bytes = alloc_zeroed(SIZE, 1), *read = alloc_zeroed(SIZE, 1);
    for (unsigned round = 0, seed = 1; round < 10; round++) {
        CLEANUP(core_file_close)
        struct core_file file = {.fd = memfd_create("core", 0), .is_packed = round % 2};
        fill_unevenly(bytes, SIZE, &seed);
        for (size_t at = 0; at < SIZE; at += RUN)
            assert_true(core_file_append(&file, (struct bytes){bytes + at, MIN(RUN, SIZE - at)}));
        for (int i = 0; i < 200; i++) {
            size_t at = (size_t)rand_r(&seed) % SIZE, size = (size_t)rand_r(&seed) % RUN;
            size = MIN(size, SIZE - at);
            assert_true(core_file_read(&file, read, size, at));
            assert_memory_equal(read, bytes + at, size);
            for (size_t end = MIN(core_file_end_of_hole(&file, at), SIZE); at < end; at++)
                assert_false(bytes[at]);
        }
        assert_false(core_file_read(&file, read, 2, SIZE - 1));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_temporary_copy_reads_back_as_it_was_written),
        cmocka_unit_test(a_hole_is_zeros_and_a_cut_is_absent),
        cmocka_unit_test(a_failure_of_the_disk_is_told_from_a_cut),
        cmocka_unit_test(a_thread_has_its_id_and_registers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
