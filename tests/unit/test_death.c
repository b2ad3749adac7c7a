/* The parts of a diagnosis that need no process: slices of code, runs of bytes, and verdicts. */
#include <elf.h>

#include "death/overrun.h"
#include "death/request.h"
#include "unit.h"
#include "unwind/frames/slice.h"

enum { BASE = 0x10000, WORDS = 1024, CODE = 0x400000, RDI = 5, RAX = 0, RBX = 3 };

static uint64_t words[WORDS];

static bool read_words(void *self, uint64_t address, void *buffer, size_t size)
{
    (void)self;
    if (address < BASE || address - BASE + size > sizeof words)
        return false;
    memcpy(buffer, (char *)words + (address - BASE), size);
    return true;
}

static const struct memory memory = {.read = read_words};

static struct slice slice_of(unsigned machine, const char *bytes, size_t size,
                             struct stack_frame frame)
{
    AUTO_VEC instruction_vec code = instructions_decode(
        machine, (struct bytes){(const uint8_t *)bytes, size}, CODE, CODE + size - 1);
    struct slice_source source = {machine, &code, &frame, &memory};
    return code.len ? slice_operand(&source, vec_last(&code)->accesses[0].address)
                    : (struct slice){0};
}

/* The word at BASE points to an object at BASE + 64, whose third word is a bad pointer. */
static void lay_out_chain(void)
{
    memset(words, 0, sizeof words);
    words[0] = BASE + 64;
    words[10] = 0xbad0;
}

static void assert_follows_chain(struct slice slice)
{
    assert_true(slice.is_known);
    assert_int_equal(slice.value, 0xbad8);
    assert_int_equal(slice.base, 0xbad0);
    assert_int_equal(slice.load_count, 2);
    assert_int_equal(slice.loads[0].address, BASE + 80);
    assert_int_equal(slice.loads[0].base, BASE + 64);
    assert_int_equal(slice.loads[1].address, BASE);
}

/* mov (%rdi),%rax; mov 16(%rax),%rax; addq $1,8(%rax) */
static const char x86_chain[] = "\x48\x8b\x07\x48\x8b\x40\x10\x48\x83\x40\x08\x01";

TEST(a_slice_recovers_registers_that_were_overwritten)
{
    /* ldr x1,[x0]; cbz x1,.; ldr x1,[x1,#16]; str x2,[x1,#8] */
    static const char arm_chain[] =
        "\x01\x00\x40\xf9\x01\x00\x00\xb4\x21\x08\x40\xf9\x22\x04\x00\xf9";
    lay_out_chain();
    assert_follows_chain(slice_of(
        EM_X86_64, x86_chain, sizeof x86_chain - 1,
        (struct stack_frame){.registers = {[RDI] = BASE, [RAX] = 0xbad0}, .known = 0xffff}));
    assert_follows_chain(
        slice_of(EM_AARCH64, arm_chain, sizeof arm_chain - 1,
                 (struct stack_frame){.registers = {BASE, 0xbad0}, .known = 0xffff}));
}

TEST(a_slice_that_disagrees_with_the_registers_is_dropped)
{
    lay_out_chain();
    struct slice slice = slice_of(
        EM_X86_64, x86_chain, sizeof x86_chain - 1,
        (struct stack_frame){.registers = {[RDI] = BASE, [RAX] = 0x7000}, .known = 0xffff});
    assert_int_equal(slice.value, 0x7008);
    assert_int_equal(slice.load_count, 0);
}

TEST(a_call_ends_a_slice_unless_it_preserves_the_register)
{
    /* mov (%rbx),%rax or %rbp; call .; mov (%rax) or (%rbp),%rcx */
    static const char lost[] = "\x48\x8b\x03\xe8\0\0\0\0\x48\x8b\x08",
                      kept[] = "\x48\x8b\x2b\xe8\0\0\0\0\x48\x8b\x4d\0";
    struct stack_frame frame = {.registers = {[RAX] = BASE + 64, [RBX] = BASE, [6] = BASE + 64},
                                .known = 0xffff};
    lay_out_chain();
    assert_int_equal(slice_of(EM_X86_64, lost, sizeof lost - 1, frame).load_count, 0);
    assert_int_equal(slice_of(EM_X86_64, kept, sizeof kept - 1, frame).load_count, 1);
}

/* Pointers, small numbers and zeros, as structs have them. */
static void fill_with_fields(uint64_t *seed)
{
    for (size_t i = 0; i < WORDS; i++) {
        uint64_t random = next_random(seed);
        words[i] = i % 3 == 0   ? 0x7f0000000000 + (random >> 28 << 4)
                   : i % 3 == 1 ? 1000 + (random >> 48)
                                : 0;
    }
}

TEST(a_write_is_followed_back_to_its_start)
{
    for (uint64_t seed = 0, round = 0; round < 400; round++) {
        fill_with_fields(&seed);
        size_t first = 3 * (1 + next_random(&seed) % 100), count = 4 + next_random(&seed) % 600;
        uint64_t step = 1 + next_random(&seed) % 9;
        for (uint64_t i = 0; i < count; i++) {
            uint64_t random = next_random(&seed),
                     kinds[] = {0x6060606060606060 | (random & 0x0f0f0f0f0f0f0f0f),
                                0x8181818181818181, 77 + i * step,
                                (random | 1ULL << 63) & ~(1ULL << 62)};
            words[first + i] = kinds[round % COUNT_OF(kinds)];
        }
        struct run_of_bytes run = overrun_before(&memory, BASE + 8 * (first + count - 1));
        assert_int_equal(run.kind, round % 4 ? OVERRUN_PATTERN : OVERRUN_TEXT);
        assert_int_equal(run.start, BASE + 8 * first);
    }
}

TEST(a_bad_word_among_sound_fields_ends_no_run)
{
    for (uint64_t seed = 1, round = 0; round < 2000; round++) {
        fill_with_fields(&seed);
        size_t at = 9 + next_random(&seed) % 900;
        words[at] = next_random(&seed) >> round % 48;
        assert_true(overrun_before(&memory, BASE + 8 * at).start + MIN_RUN_BEFORE_END >
                    BASE + 8 * at);
    }
}

TEST(a_request_is_absurd_beyond_twice_what_the_process_has)
{
    const uint64_t mib = 1 << 20;
    assert_int_equal(request_verdict(200 * mib, 100 * mib), DEATH_HEAP_FULL);
    assert_int_equal(request_verdict(200 * mib + 2, 100 * mib), DEATH_ABSURD_REQUEST);
    assert_int_equal(request_verdict(64 * mib - 1, mib), DEATH_HEAP_FULL);
    assert_int_equal(request_verdict(64 * mib, mib), DEATH_ABSURD_REQUEST);
    assert_int_equal(request_verdict(0, mib), DEATH_ALLOCATION_FAILED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slice_recovers_registers_that_were_overwritten),
        cmocka_unit_test(a_slice_that_disagrees_with_the_registers_is_dropped),
        cmocka_unit_test(a_call_ends_a_slice_unless_it_preserves_the_register),
        cmocka_unit_test(a_write_is_followed_back_to_its_start),
        cmocka_unit_test(a_bad_word_among_sound_fields_ends_no_run),
        cmocka_unit_test(a_request_is_absurd_beyond_twice_what_the_process_has),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
