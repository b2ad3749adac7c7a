/* V8's heap is made of pages that are aligned to 256 KiB. Each has a record with the start and the
 * end of its area for objects, side by side. Up to Node.js 20 the record is the page's header. In
 * later releases the header's second word points to it. */
#include "runtime/v8/runtime.h"

#include "base/text.h"
#include "base/units.h"

enum { V8_PAGE = 256 << 10, RECORD_WORDS = 16, MAX_HEADER = 32 << 10 };
/* A page for one large object is as large as that, and V8 allows no object beyond this size. */
#define MAX_AREA (2ULL << 30)

/* Returns the end of the page that the record describes, or 0. */
static uint64_t read_end(const struct memory *memory, uint64_t record, uint64_t page)
{
    uint64_t words[RECORD_WORDS];
    if (!memory_read(memory, record, words, sizeof words))
        return 0;
    for (size_t i = 1; i + 1 < RECORD_WORDS; i++) {
        uint64_t start = words[i];
        if (start <= page || start - page > MAX_HEADER)
            continue;
        /* The order of the two fields differs between releases. */
        uint64_t end = words[i + 1] - start < MAX_AREA ? words[i + 1] : words[i - 1];
        if (end > start && end - start < MAX_AREA)
            return align_up(end, PAGE);
    }
    return 0;
}

static bool has_v8(const struct heap_scope *scope)
{
    vec_each (module, &scope->modules->list) {
        const char *name = path_base(module->path);
        struct binary *binary = module->is_main ? image_binary(scope, module) : NULL;
        if (starts_with(name, "libnode.so") || starts_with(name, "libv8.so") ||
            (binary && elf_file_has_constant(binary->file, "v8::HandleScope::CreateHandle()")))
            return true;
    }
    return false;
}

static void find_pages(const struct memory *memory, struct range range, range_vec *pages)
{
    for (uint64_t page = align_up(range.start, V8_PAGE); page < range.end;) {
        struct region region = memory->region_at ? memory->region_at(memory->self, page)
                                                 : (struct region){CONTENT_DATA, 0};
        uint64_t end = region.content == CONTENT_DATA ? read_end(memory, page, page) : 0;
        if (region.content == CONTENT_DATA && !end)
            end = read_end(memory, memory_pointer(memory, page + WORD), page);
        if (end)
            vec_push(pages, {page, end});
        page = align_up(MAX(page + 1, region.content == CONTENT_DATA ? end : region.end), V8_PAGE);
    }
}

static void find_managed_heap(struct image image, struct managed_heap *heap)
{
    *heap = (struct managed_heap){
        .name = "the JavaScript heap",
        .natives = "Buffers, ArrayBuffers or other JavaScript objects",
        .advice =
            "To see its objects, take a V8 heap snapshot, as with node's --heapsnapshot-signal."};
    if (!has_v8(image.scope))
        return;
    vec_each (mapping, &image.scope->target->mappings.list)
        if (!mapping_is_file(mapping) && (mapping->access & MAY_READ))
            find_pages(image.memory, mapping->range, &heap->ranges);
}

static struct last_words last_words(const struct dying_thread *dying)
{
    if (!dying_is_in(dying, "v8::internal::Heap::FatalProcessOutOfMemory") &&
        !dying_is_in(dying, "v8::internal::V8::FatalProcessOutOfMemory"))
        return (struct last_words){0};
    return (struct last_words){.kind = WORDS_MANAGED_FULL,
                               .subject = text_copy("FatalProcessOutOfMemory")};
}

static const struct crash_rules crashes = {.last_words = last_words};

const struct runtime v8_runtime = {
    .name = "V8", .crashes = &crashes, .find_managed_heap = find_managed_heap};
