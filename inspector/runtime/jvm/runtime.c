/* For its debuggers, HotSpot exports gHotSpotVMStructs: a table with the offset or the address of
 * each of its fields. Further exports give the layout of that table's own entries. */
#include "runtime/jvm/runtime.h"

#include "base/text.h"
#include "base/units.h"

/* JDK 17 has about 800 entries. */
enum { MAX_ENTRIES = 1 << 14 };

struct vm_structs {
    struct image image;
    uint64_t first, stride, type_name, field_name, offset, address;
};

static uint64_t read_export(struct image image, struct module *module, const char *name)
{
    uint64_t value;
    return image_word(image, module_symbol(image.scope, module, name), &value) ? value : 0;
}

static bool has_name(const struct vm_structs *table, uint64_t pointer, const char *wanted)
{
    uint64_t address;
    AUTO_FREE char *name =
        image_word(table->image, pointer, &address) ? image_text(table->image, address) : NULL;
    return name && !strcmp(name, wanted);
}

/* Returns the word at `column` of a field's entry, or 0. */
static uint64_t look_up(const struct vm_structs *table, const char *type, const char *field,
                        uint64_t column)
{
    uint64_t entry = table->first, word;
    for (int i = 0;
         i < MAX_ENTRIES && image_word(table->image, entry + table->type_name, &word) && word;
         i++, entry += table->stride)
        if (has_name(table, entry + table->field_name, field) &&
            has_name(table, entry + table->type_name, type))
            return image_word(table->image, entry + column, &word) ? word : 0;
    return 0;
}

static void find_in(struct image image, struct module *module, struct managed_heap *heap)
{
    struct vm_structs table = {image,
                               read_export(image, module, "gHotSpotVMStructs"),
                               read_export(image, module, "gHotSpotVMStructEntryArrayStride"),
                               read_export(image, module, "gHotSpotVMStructEntryTypeNameOffset"),
                               read_export(image, module, "gHotSpotVMStructEntryFieldNameOffset"),
                               read_export(image, module, "gHotSpotVMStructEntryOffsetOffset"),
                               read_export(image, module, "gHotSpotVMStructEntryAddressOffset")};
    uint64_t collected =
        memory_pointer(image.memory, look_up(&table, "Universe", "_collectedHeap", table.address));
    /* The field is a MemRegion, which is a start and a size in words. */
    uint64_t reserved = look_up(&table, "CollectedHeap", "_reserved", table.offset);
    uint64_t start = memory_pointer(image.memory, collected + reserved),
             words = memory_pointer(image.memory, collected + reserved + WORD);
    if (!collected || !reserved || start % PAGE || start >= ADDRESS_LIMIT ||
        words >= ADDRESS_LIMIT / WORD)
        return;
    vec_push(&heap->ranges, {start, start + WORD * words});
    heap->limit = WORD * words;
}

static void find_managed_heap(struct image image, struct managed_heap *heap)
{
    *heap = (struct managed_heap){
        .name = "the Java heap",
        .natives = "Java objects",
        .advice = "To see its objects, run 'jhsdb jmap --binaryheap' on the core or the process."};
    vec_each (module, &image.scope->modules->list)
        if (!strcmp(path_base(module->path), "libjvm.so"))
            find_in(image, module, heap);
}

struct message_search {
    const struct dying_thread *dying;
    char *reason;
};

/* With -XX:+CrashOnOutOfMemoryError, a buffer of the error handler has these words and a reason. */
static const char out_of_memory_words[] = "OutOfMemory encountered: ";

static bool find_message(void *context, uint64_t address, const uint64_t *words)
{
    struct message_search *search = context;
    size_t length = strlen(out_of_memory_words);
    const char *at = memmem(words, length + WORD - 1, out_of_memory_words, length);
    if (at)
        search->reason =
            dying_text(search->dying, address + (uint64_t)(at - (const char *)words) + length);
    return !search->reason;
}

static struct last_words last_words(const struct dying_thread *dying)
{
    struct message_search search = {dying, NULL};
    vec_each (module, &dying->image.scope->modules->list)
        if (!search.reason && !strcmp(path_base(module->path), "libjvm.so"))
            memory_scan(dying->image.memory,
                        module_data(module, &dying->image.scope->target->mappings), find_message,
                        &search);
    if (!search.reason)
        return (struct last_words){0};
    struct last_words words = {.kind = WORDS_MANAGED_FULL,
                               .subject = text_copy("OutOfMemoryError")};
    last_words_offer(&words, dying, search.reason);
    return words;
}

static bool owns_function(const char *name, const char *file)
{
    (void)file;
    static const char *const prefixes[] = {"os::abort", "VMError::", "report_fatal",
                                           "report_java_out_of_memory", NULL};
    return starts_with_any(name, prefixes);
}

static const struct crash_rules crashes = {owns_function, last_words};

const struct runtime jvm_runtime = {
    .name = "HotSpot", .crashes = &crashes, .find_managed_heap = find_managed_heap};
