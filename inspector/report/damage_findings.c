#include "report/damage_findings.h"

#include "base/text.h"
#include "report/block_phrases.h"
#include "report/phrases.h"

/* The table of damage has the rest. */
enum { MAX_DAMAGE_FINDINGS = 2 };

char *damage_clause(const struct damage_report *damage)
{
    const struct block *block = &damage->block;
    unsigned long long address = damage->address;
    AUTO_FREE char *whole = phrase_block(block), *field = phrase_field(block),
                   *held = phrase_held_field(block), *owners = phrase_dangling(block);
    if (!block->range.end)
        return text_format("%s is overwritten at 0x%llx",
                           damage->kind == DAMAGE_HEADER ? "a header of the allocator's"
                                                         : "a list of freed blocks",
                           address);
    if (damage->is_block_live && damage->overrun)
        return text_format(
            "%s overflowed: %s past its end, and over the allocator's header at 0x%llx", held,
            damage->overrun == OVERRUN_TEXT ? "text runs" : "one pattern of bytes runs", address);
    if (damage->is_block_live)
        return text_format(
            "%s probably overflowed, since the allocator's header right after it is overwritten",
            held);
    if (damage->kind == DAMAGE_FREED_TWICE)
        return text_format("%s was freed twice, since the allocator lists it as free twice, and %s",
                           whole, owners);
    return text_format("%s was probably written to after it was freed, since the allocator's %s is "
                       "overwritten, and %s",
                       field, damage->kind == DAMAGE_HEADER ? "record at its end" : "link in it",
                       owners);
}

static const char *advice_for(const struct damage_report *damage)
{
    if (damage->is_block_live)
        return "Check the lengths in the code that writes to it.";
    if (!damage->block.range.end)
        return "To catch the bad write as it happens, run the program under AddressSanitizer.";
    return damage->kind == DAMAGE_FREED_TWICE
               ? "Look for the two places that free it."
               : "Look for where it is freed while that pointer is kept.";
}

static void add_dangling(finding_vec *findings, const struct dangling_report *dangling)
{
    AUTO_FREE char *holder = phrase_name(dangling->holder), *type = phrase_name(dangling->type);
    unsigned long long target = dangling->target;
    char *sentence =
        dangling->count == 1
            ? text_format("%s has a dangling pointer: the %s at 0x%llx was freed.", holder, type,
                          target)
            : text_format("%s has %s dangling pointers to freed %s objects, such as 0x%llx.",
                          holder, human_count((double)dangling->count).text, type, target);
    findings_add(
        findings,
        (struct finding){.code = "dangling_pointer",
                         .sentence = sentence,
                         .advice =
                             text_copy("That is a bug only if the program follows such a pointer."),
                         .command = text_format("heapinspect holders --address 0x%llx", target),
                         .rank = FINDING_LAST,
                         .link.part = "dangling_pointers"});
}

void damage_findings_add(finding_vec *findings, const struct heap_check *check,
                         const struct death *death)
{
    for (size_t i = 0; i < MIN(check->damage.len, MAX_DAMAGE_FINDINGS); i++) {
        const struct damage_report *damage = &check->damage.at[i];
        if (damage == death->damage)
            continue;
        AUTO_FREE char *clause = damage_clause(damage);
        findings_add(findings,
                     (struct finding){.code = "damage",
                                      .sentence = text_format("The heap is damaged: %s.", clause),
                                      .advice = text_copy(advice_for(damage)),
                                      .command = command_for_block(&damage->block),
                                      .rank = FINDING_FIRST,
                                      .link.part = "damage"});
    }
    const struct dangling_report *dangling = check->dangling.len ? check->dangling.at : NULL;
    if (dangling && dangling->is_likely_in_use && !range_has(death->block.range, dangling->target))
        add_dangling(findings, dangling);
}
