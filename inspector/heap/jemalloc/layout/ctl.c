#include "heap/jemalloc/layout/ctl.h"

#include "base/map.h"
#include "base/sort.h"
#include "heap/jemalloc/layout/signatures.h"
#include "unwind/elf/code.h"

/* The offsets of name, nchildren, children and ctl in ctl_named_node_t, and its size, in 5.1.0
 * to 5.3.1. The node's first word is the flag `named`. */
enum { NODE_NAME = 8, NODE_COUNT = 16, NODE_CHILDREN = 24, NODE_HANDLER = 32, NODE_SIZE = 40 };
/* MAX_CHILDREN rejects data that only looks like a node. A stripped file does not say where a
 * handler ends, so only its first HANDLER_BYTES and its first MAX_CALLS callees are searched. */
enum { MAX_CHILDREN = 256, HANDLER_BYTES = 256, MAX_CALLS = 4 };

/* The file as it would be if it were loaded at its link-time addresses. */
struct image {
    const struct elf_file *file;
    struct map relocations; /* from a relocated address to an index into `addends` */
    u64_vec addends;
};

static void read_relocations(struct image *image)
{
    struct cursor cursor = cursor_at(elf_file_section(image->file, ".rela.dyn"), 0);
    while (cursor.left) {
        uint64_t place = cursor_uint(&cursor, 8), type = cursor_uint(&cursor, 8);
        uint64_t addend = cursor_uint(&cursor, 8);
        if (type == R_X86_64_RELATIVE || type == R_AARCH64_RELATIVE) {
            *map_at(&image->relocations, place) = (uint32_t)image->addends.len;
            vec_push(&image->addends, addend);
        }
    }
}

static uint64_t word_at(const struct image *image, uint64_t address)
{
    uint32_t index = map_get(&image->relocations, address);
    struct bytes bytes = elf_file_at(image->file, address);
    if (index != NONE && image->addends.at)
        return image->addends.at[index];
    return bytes.len >= 8 ? load_u64(bytes.at) : 0;
}

static bool is_named(const struct image *image, uint64_t node, const char *name)
{
    struct bytes bytes = elf_file_at(image->file, word_at(image, node + NODE_NAME));
    return bytes.len > strlen(name) && !memcmp(bytes.at, name, strlen(name) + 1);
}

static uint64_t child_handler(const struct image *image, uint64_t node, const char *name)
{
    uint64_t child = word_at(image, node + NODE_CHILDREN),
             count = word_at(image, node + NODE_COUNT);
    for (uint64_t i = 0; i < count; i++, child += NODE_SIZE)
        if (is_named(image, child, name))
            return word_at(image, child + NODE_HANDLER);
    return 0;
}

struct operand_search {
    const struct image *image;
    bool wants_flag; /* look for a byte that a callee loads, not for the handler's own operand */
    unsigned depth, calls;
    uint64_t found;
};

static bool is_variable(const struct elf_file *file, uint64_t address)
{
    const struct elf_segment *segment = elf_header_segment(&file->header, address);
    return segment && (segment->access & PF_W) && !range_has(file->header.relro, address);
}

static void search_function(struct operand_search *search, uint64_t start);

static bool take_reference(void *context, enum reference_kind kind, uint64_t address)
{
    struct operand_search *search = context;
    const struct elf_file *file = search->image->file;
    if (kind == CALLS) {
        if (search->wants_flag && !search->depth && elf_file_at(file, address).len &&
            ++search->calls <= MAX_CALLS) {
            search->depth++;
            search_function(search, address);
            search->depth--;
        }
        return !search->found;
    }
    if (kind == LOADS_WORD && range_has(file->header.relro, address))
        address = word_at(search->image, address); /* through the GOT */
    if (is_variable(file, address) &&
        (!search->wants_flag || (search->depth && kind == LOADS_BYTE)))
        search->found = address;
    return !search->found;
}

static void search_function(struct operand_search *search, uint64_t start)
{
    size_t size = search->depth ? HANDLER_BYTES / 2 : HANDLER_BYTES;
    code_each_reference(search->image->file, (struct range){start, start + size}, take_reference,
                        search);
}

/* Returns the variable that the handler of the node's child `name` reads, or 0. */
static uint64_t operand_of(const struct image *image, uint64_t node, const char *name, bool is_flag)
{
    struct operand_search search = {.image = image, .wants_flag = is_flag};
    uint64_t handler = child_handler(image, node, name);
    if (handler)
        search_function(&search, handler);
    return search.found;
}

static void read_node(const struct image *image, uint64_t node, u64_vec found[ROOTS])
{
    uint64_t operands[ROOTS] = {0};
    if (is_named(image, node, "opt")) {
        operands[ROOT_OPT_PROF] = operand_of(image, node, "prof", false);
        operands[ROOT_OPT_PROF_ACTIVE] = operand_of(image, node, "prof_active", false);
        operands[ROOT_OPT_THREAD_ACTIVE] =
            operand_of(image, node, "prof_thread_active_init", false);
        operands[ROOT_OPT_CACHE_OBLIVIOUS] = operand_of(image, node, "cache_oblivious", false);
        operands[ROOT_BT_MAX] = operand_of(image, node, "prof_bt_max", false);
    } else if (is_named(image, node, "prof") && child_handler(image, node, "lg_sample")) {
        operands[ROOT_LG_PROF_SAMPLE] = operand_of(image, node, "lg_sample", false);
        /* prof.active is read one call deeper, in prof_active_get(). That search is less sure, so
         * the flag must also lie just after lg_prof_sample. */
        uint64_t active = operand_of(image, node, "active", true);
        if (active - operands[ROOT_LG_PROF_SAMPLE] < 32)
            operands[ROOT_PROF_ACTIVE] = active;
    }
    for (enum root root = 0; root < ROOTS; root++)
        if (operands[root])
            vec_push(&found[root], operands[root]);
}

static void find_all(const struct elf_file *file, u64_vec found[ROOTS])
{
    /* Without the profiler the handlers are empty, and a search would run on into the next
     * function. */
    if (!file_has_profiler(file))
        return;
    struct image image = {.file = file};
    read_relocations(&image);
    /* Search every segment: a program that is not position-independent has the tree in its
     * read-only data. An inner node is named, has children, and has no handler. */
    for (size_t i = 0; i < file->header.segment_count; i++) {
        const struct elf_segment *segment = &file->header.segments[i];
        uint64_t start = align_up(segment->range.start, 8);
        struct bytes bytes = elf_file_at(file, start);
        for (size_t at = 0; at + NODE_SIZE <= bytes.len; at += 8)
            if (load_u64(bytes.at + at) == 1 &&
                load_u64(bytes.at + at + NODE_COUNT) - 1 < MAX_CHILDREN &&
                !load_u64(bytes.at + at + NODE_HANDLER))
                read_node(&image, start + at, found);
    }
    map_free(&image.relocations);
    vec_free(&image.addends);
}

void ctl_find_roots(const struct elf_file *file, uint64_t bias, uint64_t anchor,
                    struct layout *layout)
{
    u64_vec found[ROOTS] = {0};
    find_all(file, found);
    /* Every list has the jemallocs in the same order, so the nearest opt_prof gives the index for
     * all of them. */
    const u64_vec *flags = &found[ROOT_OPT_PROF];
    size_t which = 0;
    while (which < flags->len && flags->at[which] != nearest(flags, anchor - bias))
        which++;
    for (enum root root = 0; root < ROOTS; root++)
        if (!layout->root[root] && which < flags->len && found[root].len == flags->len)
            layout->root[root] = bias + found[root].at[which];
    for (enum root root = 0; root < ROOTS; root++)
        vec_free(&found[root]);
}

u64_vec ctl_list_opt_prof(const struct elf_file *file)
{
    u64_vec found[ROOTS] = {0};
    find_all(file, found);
    for (enum root root = 0; root < ROOTS; root++)
        if (root != ROOT_OPT_PROF)
            vec_free(&found[root]);
    return found[ROOT_OPT_PROF];
}
