#include "report/block_phrases.h"

#include "base/text.h"
#include "report/phrases.h"

char *phrase_block(const struct block *block)
{
    unsigned long long start = block->range.start;
    AUTO_FREE char *type = block->type ? phrase_name(block->type) : NULL;
    if (type || !block->is_size_known)
        return text_format("the %s at 0x%llx", type ? type : "block", start);
    return text_format("the block of %s bytes at 0x%llx",
                       human_count((double)(block->range.end - start)).text, start);
}

char *phrase_field(const struct block *block)
{
    AUTO_FREE char *whole = phrase_block(block);
    return block->field ? text_format("`%s` of %s", block->field + 1, whole) : text_copy(whole);
}

char *phrase_owners(const struct block *block)
{
    char *owners = text_copy("");
    for (size_t i = 0; i < block->owner_count; i++) {
        const struct block_owner *owner = &block->owners[i];
        AUTO_FREE char *name =
            owner->is_stack ? text_copy(owner->holder) : phrase_name(owner->holder);
        text_append(&owners, i + 1 == block->owner_count ? " and " : ", ", "%s", name);
    }
    return owners;
}

char *phrase_held_field(const struct block *block)
{
    AUTO_FREE char *owners = phrase_owners(block), *aside = NULL;
    char *phrase = phrase_field(block);
    if (*owners)
        text_append(&aside, "", "held by %s", owners);
    if (block->site)
        text_append(&aside, ", ", "allocated in `%s`", block->site);
    if (aside)
        text_append(&phrase, " ", "(%s)", aside);
    return phrase;
}

char *phrase_dangling(const struct block *block)
{
    AUTO_FREE char *owners = phrase_owners(block);
    return *owners
               ? text_format("%s still point%s to it", owners, block->owner_count > 1 ? "" : "s")
               : text_copy("no pointer to it is left in memory");
}

char *command_for_block(const struct block *block)
{
    return block->range.end ? text_format("heapinspect holders --address 0x%llx",
                                          (unsigned long long)block->range.start)
                            : NULL;
}
