#include "heap/jemalloc/prof/frames.h"

#include "base/sort.h"
#include "base/text.h"
#include "heap/jemalloc/layout/ctl.h"
#include "heap/jemalloc/layout/symbols.h"
#include "unwind/elf/code.h"

/* A larger function is not searched for opt_prof. A stack of 5.3 starts with four frames of
 * jemalloc's, and no known release has more. */
enum { MAX_FUNCTION_BYTES = 256 << 10, MAX_GUESSED_FRAMES = 4 };

/* What is known of the jemalloc inside one binary, each part found on first use. */
struct frame_judge {
    struct binary *binary;
    text_vec prefixes;
    bool has_functions;
    range_vec functions;
    u64_vec opt_prof;
    struct map is_own_by_function;
};

bool frames_is_library(const char *path)
{
    return starts_with(path_base(path), "libjemalloc") || starts_with(path_base(path), "libunwind");
}

struct frame_judge *frames_open(struct binary *binary)
{
    struct frame_judge *judge = alloc_zeroed(1, sizeof *judge);
    judge->binary = binary;
    return judge;
}

void frames_close(struct frame_judge *judge)
{
    texts_free(&judge->prefixes);
    vec_free(&judge->functions);
    vec_free(&judge->opt_prof);
    map_free(&judge->is_own_by_function);
    alloc_free(judge);
}

static bool is_one_of(const char *name, const char *const *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (*name == *list[i] && !strcmp(name, list[i]))
            return true;
    return false;
}

static bool is_allocator_name(const struct frame_judge *judge, const char *name)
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
    vec_each (prefix, &judge->prefixes)
        if (starts_with(name, *prefix) &&
            is_one_of(name + strlen(*prefix), entries, COUNT_OF(entries)))
            return true;
    return false;
}

bool frames_own_name(struct frame_judge *judge, const char *function, const char *file)
{
    static const char *const usual[] = {"", "je_", "_rjem_", "_rjem_je_", "__libc_"};
    if (!judge->prefixes.len) {
        for (size_t i = 0; i < COUNT_OF(usual); i++)
            vec_push(&judge->prefixes, text_copy(usual[i]));
        if (judge->binary)
            symbols_public_prefixes(judge->binary, &judge->prefixes);
    }
    return is_allocator_name(judge, function) || ends_with(file, "/jemalloc_cpp.cpp");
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

bool frames_own_address(struct frame_judge *judge, uint64_t address)
{
    const struct elf_file *file = judge->binary->file;
    if (!judge->has_functions) {
        judge->opt_prof = ctl_list_opt_prof(file);
        if (judge->opt_prof.len)
            code_list_functions(file, &judge->functions);
        judge->has_functions = true;
    }
    size_t rank = vec_rank(&judge->functions, start, address);
    if (!rank || !range_has(judge->functions.at[rank - 1], address))
        return false;
    struct range function = judge->functions.at[rank - 1];
    uint32_t *is_own = map_at(&judge->is_own_by_function, function.start);
    if (*is_own == NONE) {
        struct reference_search search = {file, &judge->opt_prof, false};
        if (function.end - function.start <= MAX_FUNCTION_BYTES)
            code_each_reference(file, function, check_reference, &search);
        *is_own = search.found;
    }
    return *is_own;
}

/* The profiler takes one frame up to 5.2, and three from 5.3 on. The entry point follows, and it
 * differs between stacks, so an odd count is rounded up. */
uint32_t frames_guess_depth(uint32_t shared)
{
    return MIN(shared + shared % 2, MAX_GUESSED_FRAMES);
}
