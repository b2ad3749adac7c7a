/* The findings on the memory outside the heaps. */
#include "base/text.h"
#include "report/phrases.h"
#include "report/suspect_findings.h"

static void append_holder(char **text, const struct mapping_group *group)
{
    AUTO_FREE char *anchor = group->anchor.root ? phrase_anchor(&group->anchor) : NULL;
    uint64_t searched = group->kind == MAPPINGS_OTHER ? 1 : group->count;
    if (group->was_searched && 2 * group->pointed_to < searched && searched > 1)
        text_append(text, " ",
                    "A pointer was found to %s%s of them, so %s probably never unmapped.",
                    group->pointed_to ? "only " : "",
                    group->pointed_to ? human_count((double)group->pointed_to).text : "none",
                    group->pointed_to ? "the rest were" : "they were");
    else if (anchor)
        text_append(text, " ", "%s leads to %s.", capitalized(anchor),
                    group->count == 1               ? "it"
                    : group->kind == MAPPINGS_OTHER ? "the largest"
                                                    : "them");
}

static char *describe_threads(const struct mapping_group *group, const char *amount)
{
    AUTO_FREE char *function = group->clue.name ? phrase_name(group->clue.name) : NULL;
    struct short_text count = human_count((double)group->count);
    if (group->kind == MAPPINGS_ENDED_STACKS)
        return text_format(
            "%s threads%s%s have ended but were never joined, so their stacks still take %s.",
            count.text, function ? " that ran " : "", function ? function : "", amount);
    return text_format("The stack%s of %s thread%s%s%s take%s %s.", plural(group->count),
                       count.text, plural(group->count), function ? " that run " : "",
                       function ? function : "", group->count == 1 ? "s" : "", amount);
}

static char *describe_variables(const struct mapping_group *group, const char *amount)
{
    char *text = text_format("The global variables of %s take %s", group->name, amount);
    if (group->anchor.is_named) {
        AUTO_FREE char *name = phrase_name(group->anchor.root);
        text_append(&text, "; ", "%s lies in their middle", name);
    }
    text_append(&text, "", ".");
    return text;
}

static char *describe_mappings(const struct mapping_group *group, const char *amount)
{
    struct short_text count = human_count((double)group->count),
                      each = human_bytes((double)group->mapped / (double)group->count);
    char *text;
    if (group->kind == MAPPINGS_GUARDED)
        text = text_format(
            "%s mappings of %s, each with a guard page as the stack of a fiber has, take %s",
            count.text, each.text, amount);
    else if (group->kind == MAPPINGS_EQUAL)
        text = text_format("%s anonymous mappings of %s, outside malloc, take %s", count.text,
                           each.text, amount);
    else if (group->kind == MAPPINGS_SHARED)
        text = text_format("The shared memory %s takes %s, in %s mapping%s", group->name, amount,
                           count.text, plural(group->count));
    else if (group->kind == MAPPINGS_FILE && group->count > 1)
        text = text_format("The file %s is mapped %s times, which takes up to %s",
                           path_base(group->name), count.text, amount);
    else if (group->kind == MAPPINGS_FILE)
        text = text_format("A writable mapping of the file %s takes %s", path_base(group->name),
                           amount);
    else
        text = text_format("%s, is in %s anonymous mapping%s whose objects could not be told apart",
                           amount, count.text, plural(group->count));
    AUTO_FREE char *interior = phrase_interior(&group->interior);
    if (*interior)
        text_append(&text, "; ", "%s %s",
                    group->kind == MAPPINGS_OTHER && !group->interior.records
                        ? "the commonest classes there are"
                        : "inside are",
                    interior);
    text_append(&text, "", ".");
    append_holder(&text, group);
    if (group->texts.prefix)
        text_append(&text, " ", "%s with \"%s\".", group->count > 1 ? "Most start" : "It starts",
                    group->texts.prefix);
    return text;
}

static char *describe(const struct mapping_group *group, const char *amount)
{
    switch (group->kind) {
    case MAPPINGS_MANAGED:
        return capitalized(group->limit
                               ? text_format("%s takes %s; its limit is %s.", group->name, amount,
                                             human_bytes((double)group->limit).text)
                               : text_format("%s takes %s.", group->name, amount));
    case MAPPINGS_ENDED_STACKS:
    case MAPPINGS_THREAD_STACKS:
        return describe_threads(group, amount);
    case MAPPINGS_STATIC:
        return describe_variables(group, amount);
    default:
        return describe_mappings(group, amount);
    }
}

void mapping_findings_add(finding_vec *findings, const struct suspects *suspects)
{
    static const char *const codes[] = {
        [MAPPINGS_MANAGED] = "managed_heap",        [MAPPINGS_ENDED_STACKS] = "unjoined_threads",
        [MAPPINGS_THREAD_STACKS] = "thread_stacks", [MAPPINGS_GUARDED] = "guarded_mappings",
        [MAPPINGS_EQUAL] = "equal_mappings",        [MAPPINGS_STATIC] = "global_variables",
        [MAPPINGS_SHARED] = "shared_memory",        [MAPPINGS_FILE] = "mapped_file",
        [MAPPINGS_OTHER] = "outside_heaps"};
    vec_each (group, &suspects->mappings) {
        AUTO_FREE char *amount = phrase_amount(suspects, group->bytes);
        const char *advice = group->advice;
        if (group->kind == MAPPINGS_ENDED_STACKS)
            advice = "Join or detach each thread.";
        if (group->texts.exists && !group->texts.prefix)
            advice = "Add --show-contents to see how they start.";
        findings_add(
            findings,
            (struct finding){
                .code = codes[group->kind],
                .bytes = (double)group->bytes,
                .sentence = describe(group, amount),
                .advice = advice ? text_copy(advice) : NULL,
                .command = text_copy(group->kind == MAPPINGS_THREAD_STACKS ? "heapinspect threads"
                                                                           : "heapinspect arenas"),
                .link.part = group->kind == MAPPINGS_THREAD_STACKS ? "threads" : "memory"});
    }
}
