/* Adds to a copy the pages of mapped files that a core would have. */
#include "base/bits.h"
#include "base/ranges.h"
#include "base/text.h"
#include "target/memory_copy.h"

void memory_copy_add_files(struct memory_copy *copy)
{
    const struct target *target = &copy->process->target;
    AUTO_VEC range_vec added = {0};
    vec_each (mapping, &target->mappings.list) {
        struct range range = mapping->range;
        bool is_whole = ((mapping->access & MAY_WRITE) || range_has(range, target->vdso)) &&
                        range.end - range.start <= MAX_FILE_MAPPING;
        if (!mapping_has_backing(mapping) || mapping->is_shared || !(mapping->access & MAY_READ) ||
            starts_with(mapping->path, "/dev/") ||
            (!is_whole && (mapping->offset || !mapping_is_file(mapping))))
            continue;
        range.end = is_whole ? range.end : range.start + PAGE;
        for (uint64_t at = range.start; at < range.end; at += PAGE) {
            struct page_group *group = page_store_find(&copy->store, at);
            /* A written page that the kernel has taken back would read as the file's. */
            if (bits_add((group ? group : page_store_add(&copy->store, at))->listed,
                         at % GROUP_BYTES / PAGE))
                ranges_add(&added, (struct range){at, at + PAGE});
        }
    }
    page_store_sort(&copy->store);
    memory_copy_pass(
        copy, (struct copy_pass){
                  .kind = PASS_HELD, .within = &added, .keeps_listing = true, .is_serial = true});
}
