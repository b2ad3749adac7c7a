#include "analysis/trim.h"

#include "base/sort.h"
#include "base/text.h"
#include "jemalloc/ctl.h"
#include "jemalloc/symbols.h"
#include "model/edit.h"
#include "unwind/elf/code.h"

enum { MOST_ALLOCATOR_FRAMES = 10, MOST_FUNCTION_BYTES = 256 << 10 };
enum owner { UNTRIED, PROGRAM, ALLOCATOR, ALLOCATOR_INLINED };

static bool is_allocator_library(const char *path)
{
    return starts_with(path_base(path), "libjemalloc") || starts_with(path_base(path), "libunwind");
}

static void drop_frames(struct sample *sample, uint32_t count)
{
    /* Where the unwinder got no further, one frame of the allocator is better than none. */
    count = MIN(count, sample->depth - 1);
    sample->first_frame += count;
    sample->depth -= count;
}

bool trim_shared_allocator(struct profile *profile)
{
    AUTO_FREE bool *is_allocator = alloc_zeroed(profile->locations.len, sizeof *is_allocator);
    for (size_t i = 0; i < profile->locations.len; i++) {
        uint32_t mapping = profile->locations.at[i].mapping;
        is_allocator[i] =
            mapping != NONE &&
            is_allocator_library(profile_text(profile, profile->mappings.at[mapping].path));
    }
    bool done = true;
    vec_each (sample, &profile->samples) {
        const uint32_t *stack = profile_stack(profile, sample);
        uint32_t count = 0;
        while (count < sample->depth && is_allocator[stack[count]])
            count++;
        if (count)
            drop_frames(sample, count);
        else if (sample->depth && profile->locations.at[stack[0]].address)
            done = false;
    }
    return done;
}

/* What is known of the jemalloc inside one binary, each part found on first use. */
struct host {
    name_vec prefixes;
    range_vec functions;
    u64_vec opt_prof;
    struct map verdict_of_function;
    bool has_prefixes, has_functions;
};

struct trimming {
    struct profile *profile;
    const struct placed_binary *placed;
    struct host *hosts;
    uint8_t *verdicts;
};

static bool is_one_of(const char *name, const char *const *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!strcmp(name, list[i]))
            return true;
    return false;
}

static bool is_allocator_name(const struct host *host, const char *name)
{
    static const char *const entries[] = {"malloc",        "calloc",   "realloc", "posix_memalign",
                                          "aligned_alloc", "memalign", "valloc",  "pvalloc",
                                          "mallocx",       "rallocx",  "xallocx"};
    static const char *const internals[] = {
        "malloc_default",  "prof_backtrace", "prof_backtrace_impl", "prof_tctx_create",
        "prof_alloc_prep", "imalloc",        "imalloc_body",        "imalloc_fastpath",
        "do_rallocx",      "irallocx_prof",  "irealloc_prof",       "ixallocx_prof"};
    static const char *const operator_new[] = {"fallback_impl<", "fallbackNewImpl<", "newImpl<",
                                               "alignedNewImpl<"};
    const char *private_end = strstr(name, "je_");
    if (is_one_of(private_end ? private_end + 3 : name, internals, COUNT_OF(internals)))
        return true;
    for (size_t i = 0; i < COUNT_OF(operator_new); i++)
        if (starts_with(name, operator_new[i]))
            return true;
    vec_each (prefix, &host->prefixes)
        if (starts_with(name, *prefix) &&
            is_one_of(name + strlen(*prefix), entries, COUNT_OF(entries)))
            return true;
    return false;
}

static enum owner judge_by_name(struct trimming *self, struct host *host, struct location *location)
{
    static const char *const usual[] = {"", "je_", "_rjem_", "_rjem_je_", "__libc_"};
    struct binary *binary = self->placed[location->mapping].binary;
    for (size_t i = 0; !host->has_prefixes && i < COUNT_OF(usual); i++)
        vec_push(&host->prefixes, text_copy(usual[i]));
    if (!host->has_prefixes && binary)
        symbols_public_prefixes(binary, &host->prefixes);
    host->has_prefixes = true;

    for (uint32_t inner = location->line_count; inner; inner--) {
        const struct function *function = profile_line_function(self->profile, location, inner - 1);
        if (!is_allocator_name(host, profile_text(self->profile, function->name)) &&
            !ends_with(profile_text(self->profile, function->file), "/jemalloc_cpp.cpp"))
            continue;
        if (inner == location->line_count)
            return ALLOCATOR;
        /* Link-time optimization put the allocator's fast path into its caller. */
        location->first_line += inner;
        location->line_count -= inner;
        return ALLOCATOR_INLINED;
    }
    return PROGRAM;
}

struct reference_search {
    const struct elf_file *file;
    const u64_vec *wanted;
    bool found;
};

static bool check_reference(void *context, enum reference_kind kind, uint64_t address)
{
    struct reference_search *search = context;
    /* On aarch64 the address comes from the GOT, where the linker also leaves it. */
    struct bytes slot = {0};
    if (kind == LOADS_WORD && range_has(search->file->header.relro, address))
        slot = elf_file_at(search->file, address);
    address = slot.len >= 8 ? load_u64(slot.at) : address;
    search->found = kind != CALLS && nearest(search->wanted, address) == address && address;
    return !search->found;
}

static enum owner judge_by_code(struct placed_binary placed, struct host *host, uint64_t address)
{
    const struct elf_file *file = placed.binary->file;
    if (!host->has_functions) {
        host->opt_prof = ctl_list_opt_prof(file);
        if (host->opt_prof.len)
            code_list_functions(file, &host->functions);
        host->has_functions = true;
    }
    size_t rank = vec_rank(&host->functions, start, address - placed.bias);
    if (!rank || !range_has(host->functions.at[rank - 1], address - placed.bias))
        return PROGRAM;
    struct range function = host->functions.at[rank - 1];
    uint32_t *verdict = map_at(&host->verdict_of_function, function.start);
    if (*verdict == NONE) {
        struct reference_search search = {file, &host->opt_prof, false};
        if (function.end - function.start <= MOST_FUNCTION_BYTES)
            code_each_reference(file, function, check_reference, &search);
        *verdict = search.found ? ALLOCATOR : PROGRAM;
    }
    return (enum owner)(*verdict);
}

static enum owner judge(struct trimming *self, uint32_t index)
{
    struct location *location = &self->profile->locations.at[index];
    struct host *host = &self->hosts[location->mapping];
    if (self->verdicts[index] == UNTRIED && location->line_count)
        self->verdicts[index] = (uint8_t)judge_by_name(self, host, location);
    else if (self->verdicts[index] == UNTRIED && self->placed[location->mapping].binary)
        self->verdicts[index] =
            (uint8_t)judge_by_code(self->placed[location->mapping], host, location->address);
    return self->verdicts[index];
}

/* False if nothing in the stack was recognized. */
static bool trim_sample(struct trimming *self, struct sample *sample)
{
    const struct profile *profile = self->profile;
    const uint32_t *stack = profile_stack(profile, sample);
    uint32_t mapping = profile->locations.at[stack[0]].mapping, count = 0;
    for (uint32_t i = 0; mapping != NONE && i < MIN(sample->depth, MOST_ALLOCATOR_FRAMES) &&
                         profile->locations.at[stack[i]].mapping == mapping;
         i++) {
        enum owner verdict = judge(self, stack[i]);
        count = verdict == ALLOCATOR ? i + 1 : verdict == ALLOCATOR_INLINED ? i : count;
    }
    drop_frames(sample, count);
    return count;
}

void trim_linked_allocator(struct profile *profile, const struct placed_binary *placed)
{
    AUTO_FREE struct host *hosts = alloc_zeroed(profile->mappings.len, sizeof *hosts);
    AUTO_FREE uint8_t *verdicts = alloc_zeroed(profile->locations.len, 1);
    struct trimming self = {profile, placed, hosts, verdicts};
    size_t cut = 0, nameless = 0;
    vec_each (sample, &profile->samples) {
        if (sample->depth && trim_sample(&self, sample))
            cut++;
        else if (sample->depth)
            nameless += !profile->locations.at[profile_stack(profile, sample)[0]].line_count;
    }
    for (size_t i = 0; i < profile->mappings.len; i++) {
        vec_each (prefix, &hosts[i].prefixes)
            free((void *)*prefix);
        vec_free(&hosts[i].prefixes);
        vec_free(&hosts[i].functions);
        vec_free(&hosts[i].opt_prof);
        map_free(&hosts[i].verdict_of_function);
    }
    profile_drop_fact(profile, FACT_UNCUT);
    if (!cut && nameless && trim_guess_depth(profile))
        notes_add(&profile->notes, NOTE_FACT,
                  FACT_UNCUT ": without its binary, jemalloc's own frames stay in the stacks; "
                             "tables pass over the likely ones");
    profile_prune(profile);
}

uint32_t trim_guess_depth(const struct profile *profile)
{
    const uint32_t *first = NULL;
    uint32_t shared = 4;
    vec_each (sample, &profile->samples) {
        const uint32_t *stack = profile_stack(profile, sample);
        if (sample->depth < 2 || sample->is_base)
            continue;
        first = first ? first : stack;
        shared = MIN(shared, sample->depth - 1);
        for (uint32_t i = 0; i < shared; i++)
            if (stack[i] != first[i])
                shared = i;
    }
    /* The profiler takes one frame up to 5.2 and three from 5.3 on; then comes the entry point. */
    return first ? shared + shared % 2 : 0;
}
