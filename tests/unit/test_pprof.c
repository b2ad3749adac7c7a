#include "unit.h"

#include "base/codecs.h"
#include "output/format.h"
#include "output/pprof.h"
#include "profile/sampling.h"

static uint64_t seed;

static uint32_t below(uint64_t limit)
{
    return (uint32_t)(next_random(&seed) % limit);
}

static uint32_t random_string(struct profile *profile)
{
    uint64_t bytes[2] = {next_random(&seed) | 'a', next_random(&seed)};
    return profile_string_n(profile, (const char *)bytes, 1 + below(15));
}

static void add_random_locations(struct profile *profile)
{
    for (uint32_t i = below(4); i; i--)
        vec_push(&profile->mappings, {{below(1000), next_random(&seed)},
                                      below(9),
                                      random_string(profile),
                                      random_string(profile),
                                      true,
                                      below(2)});
    for (uint32_t i = 1 + below(50); i; i--) {
        uint32_t mapping = below(profile->mappings.len + 1), lines = below(4);
        vec_push(&profile->locations, {next_random(&seed), mapping ? mapping - 1 : NONE,
                                       (uint32_t)profile->lines.len, lines});
        while (lines--) {
            struct function function = {random_string(profile), random_string(profile),
                                        random_string(profile), below(99)};
            vec_push(&profile->lines, {profile_add_function(profile, function), below(UINT32_MAX)});
        }
    }
}

static void make_random_profile(struct profile *profile, uint32_t samples)
{
    profile_init_heap(profile, below(2), 1LL << below(24));
    profile->default_type = below(profile->types.len);
    profile->time_nanos = (int64_t)(next_random(&seed) >> 1);
    notes_add(&profile->notes, (enum note_code)below(NOTE_MEMORY_REAPED + 1), "note %u",
              below(100));
    add_random_locations(profile);
    while (samples--) {
        struct sample sample = {(uint32_t)profile->frames.len, below(40), 0, !below(9), below(5)};
        if (below(3))
            sample.labels = profile_thread_labels(profile, below(3), below(2) ? "worker" : "", "");
        for (uint32_t i = 0; i < sample.depth; i++)
            vec_push(&profile->frames, below(profile->locations.len));
        int64_t *values = profile_add_sample(profile, sample);
        for (size_t i = 0; i < profile->types.len; i++)
            values[i] = (int64_t)next_random(&seed) / (1LL << (24 + below(39)));
    }
}

static void describe_location(FILE *out, const struct profile *profile,
                              const struct location *location)
{
    fprintf(out, " @%lx", location->address);
    if (location->mapping != NONE) {
        const struct profile_mapping *mapping = &profile->mappings.at[location->mapping];
        fprintf(out, " %lx %lx %lx %s %s %d", mapping->range.start, mapping->range.end,
                mapping->offset, profile_text(profile, mapping->path),
                profile_text(profile, mapping->build_id), mapping->has_lines);
    }
    for (uint32_t i = 0; i < location->line_count; i++) {
        const struct function *function = profile_line_function(profile, location, i);
        fprintf(out, " %s %s %s %u %u", profile_text(profile, function->name),
                profile_text(profile, function->system_name), profile_text(profile, function->file),
                function->start_line, profile->lines.at[location->first_line + i].number);
    }
}

/* All that a profile says, without its indexes. */
static char *describe(const struct profile *profile)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fprintf(out, "%ld %ld %u %d %s", profile->period, profile->time_nanos, profile->default_type,
            profile->notes.at->code, profile->notes.at->text);
    vec_each (type, &profile->types)
        fprintf(out, " %s/%s", profile_text(profile, type->type),
                profile_text(profile, type->unit));
    vec_each (sample, &profile->samples) {
        struct labels labels = profile_labels(profile, sample->labels);
        fprintf(out, "\n%d %lu", sample->is_base, sample->sampled);
        for (size_t i = 0; i < profile->types.len; i++)
            fprintf(out, " %ld", profile_values(profile, sample)[i]);
        for (size_t i = 0; i < labels.len; i++)
            fprintf(out, " %s=%s%ld", profile_text(profile, labels.at[i].key),
                    profile_text(profile, labels.at[i].text), labels.at[i].number);
        for (uint32_t i = 0; i < sample->depth; i++)
            describe_location(out, profile,
                              &profile->locations.at[profile_stack(profile, sample)[i]]);
    }
    fclose(out);
    return text;
}

TEST(a_profile_written_and_read_back_is_unchanged)
{
    for (unsigned round = 0; round < 300; round++) {
        CLEANUP(profile_free) struct profile written;
        CLEANUP(profile_free) struct profile read;
        AUTO_FREE char *packed = NULL;
        AUTO_VEC byte_vec plain = {0};
        struct error error;
        size_t size;
        /* The first are large enough to be written in several pieces. */
        make_random_profile(&written, round < 2 ? 9000 : below(30));
        FILE *out = open_memstream(&packed, &size);
        pprof_write(&(struct profile_output){.profile = &written}, out);
        fclose(out);
        codec_unpack((struct bytes){(const uint8_t *)packed, size}, SIZE_MAX, &plain);
        assert_true(pprof_sniff((struct bytes){plain.at, plain.len}));
        assert_true(pprof_read((struct bytes){plain.at, plain.len}, &read, &error));
        AUTO_FREE char *before = describe(&written), *after = describe(&read);
        assert_string_equal(before, after);
    }
}

TEST(rounding_keeps_the_sum)
{
    double carry = 0, exact = 0;
    int64_t sum = 0;
    for (int i = 0; i < 10000; i++) {
        double value = below(1000) / 8.0;
        int64_t rounded = round_carrying(value, &carry);
        assert_true(fabs((double)rounded - value) < 1);
        exact += value;
        sum += rounded;
    }
    assert_true(fabs((double)sum - exact) <= 0.5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_profile_written_and_read_back_is_unchanged),
        cmocka_unit_test(rounding_keeps_the_sum)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
