#include "report/suspect_findings.h"

#include "base/text.h"
#include "report/phrases.h"

/* "a `set` of 600 items, 592 of them `Task` objects" */
static char *describe_mixed_container(const struct suspect_summary *suspect)
{
    const struct collection *collection = &suspect->collection;
    AUTO_FREE char *container = phrase_collection(collection),
                   *elements = phrase_group(&suspect->elements, NULL);
    char *text =
        text_format("%s of %s item%s", container, human_count((double)collection->length).text,
                    plural(collection->length));
    if (suspect->elements.count)
        text_append(&text, ", ", "%s of them %s", human_count((double)suspect->elements.count).text,
                    elements);
    return text;
}

/* "a list of 6,565 blocks of 20.0 KiB" */
static char *describe_elements(const struct suspect_summary *suspect)
{
    const struct collection *collection = &suspect->collection;
    if (suspect->elements.count == 1)
        return phrase_one(&suspect->elements);
    if (suspect->anchor.is_described && suspect->elements.count != collection->length)
        return describe_mixed_container(suspect);
    /* The slots of a managed heap are no container, and a container in doubt is not worth naming.
     */
    bool has_container =
        suspect->anchor.root && !(suspect->anchor.natives && !suspect->subject.count &&
                                  collection->kind <= CONTAINER_TABLE);
    AUTO_FREE char *container = has_container ? phrase_collection(collection) : text_copy(""),
                   *count = text_format("%s%s", collection->is_rough ? "about " : "",
                                        human_count((double)collection->length).text),
                   *elements = phrase_group(&suspect->elements, count);
    if (!*container)
        return text_copy(elements);
    return text_format(collection->count == 1 ? "%s of %s" : "%s with %s in all", container,
                       elements);
}

static void append_below(char **text, const struct suspect_summary *suspect)
{
    const struct group *bulk = &suspect->bulk, *middle = &suspect->middle;
    AUTO_FREE char *interior = phrase_interior(&suspect->interior);
    if (middle->count) {
        AUTO_FREE char *group = phrase_group(middle, human_count((double)middle->count).text);
        text_append(text, ", ", "with %s", group);
    }
    uint64_t each = middle->count ? middle->count : suspect->elements.count;
    if (bulk->count && 20 * bulk->count >= 19 * each && 19 * bulk->count <= 20 * each) {
        AUTO_FREE char *one = phrase_one(bulk);
        text_append(text, ", ", "%s %s", each > 1 ? "each with" : "with", one);
    } else if (bulk->count) {
        AUTO_FREE char *group = bulk->count > 1
                                    ? phrase_group(bulk, human_count((double)bulk->count).text)
                                    : phrase_one(bulk);
        text_append(text, "; ", "%s is in %s",
                    2 * bulk->bytes > suspect->bytes ? "most of it" : "the largest part", group);
    }
    if (*interior)
        text_append(text, ", ", "%s %s", suspect->interior.records ? "cut into" : "which contain",
                    interior);
    if (suspect->site)
        text_append(text, ", ", "allocated in `%s`", suspect->site);
}

/* "One of 21 like objects in a list under the global `server+0x2c0` holds" */
static char *describe_outliers(const struct suspect_summary *suspect)
{
    const struct group *subject = &suspect->subject;
    AUTO_FREE char *anchor = phrase_anchor(&suspect->anchor),
                   *around = phrase_collection(
                       &(struct collection){.kind = suspect->around_peers, .count = 1}),
                   *named = phrase_group(&(struct group){.type = subject->type}, NULL);
    return text_format("%s of %s %s%s%s under %s %s",
                       subject->count == 1 ? "One" : human_count((double)subject->count).text,
                       human_count((double)suspect->peers).text,
                       subject->type ? named : "like objects", *around ? " in " : "", around,
                       anchor, subject->count == 1 ? "holds" : "hold");
}

/* A root is said to hold the memory only if it retains it. Otherwise it only tells where to look.
 */
static char *describe_holder(const struct suspect_summary *suspect)
{
    const struct group *subject = &suspect->subject;
    AUTO_FREE char *anchor = phrase_anchor(&suspect->anchor);
    if (suspect->anchor.natives)
        return text_format("Outside %s, %s hold", suspect->anchor.root, suspect->anchor.natives);
    if (suspect->peers > subject->count && subject->count)
        return describe_outliers(suspect);
    if (subject->type && !*suspect->anchor.path &&
        (!suspect->anchor.is_named || !suspect->anchor_retains)) {
        AUTO_FREE char *one = phrase_one(subject);
        return capitalized(text_format("%s under %s holds", one, anchor));
    }
    return capitalized(
        text_format("%s %s", anchor, suspect->anchor_retains ? "holds" : "leads to"));
}

static void append_texts(char **text, const struct suspect_summary *suspect)
{
    AUTO_FREE char *names = phrase_names(&suspect->texts);
    bool is_one = suspect->subject.count && suspect->peers > suspect->subject.count;
    if (*names)
        text_append(text, " ", is_one ? "It carries the text %s." : "They carry text such as %s.",
                    names);
    if (suspect->texts.prefix)
        text_append(text, " ", "Most of the data starts with \"%s\".", suspect->texts.prefix);
}

static char *describe_suspect(const struct suspects *suspects,
                              const struct suspect_summary *suspect)
{
    AUTO_FREE char *amount = phrase_amount(suspects, suspect->bytes),
                   *contents = describe_elements(suspect);
    append_below(&contents, suspect);
    char *text;
    if (!suspect->anchor.root) {
        text = capitalized(text_format("%s, is in %s.", amount, contents));
        text_append(
            &text, " ",
            suspect->has_weak_pointers
                ? "Several structures point to them, some weakly, so their owner is in doubt."
                : "No one variable holds much of that.");
    } else {
        AUTO_FREE char *holder = describe_holder(suspect),
                       *rival = suspect->rival.root ? phrase_anchor(&suspect->rival) : NULL,
                       *own = phrase_anchor(&suspect->anchor);
        text = text_format("%s %s: %s.", holder, amount, contents);
        if (rival && !suspect->anchor.natives && !suspect->anchor_retains &&
            strcmp(rival, own) != 0)
            text_append(&text, " ", "They are shared with %s.", rival);
    }
    append_texts(&text, suspect);
    return text;
}

static char *trace_command(uint64_t address)
{
    return text_format("heapinspect holders --address 0x%llx", (unsigned long long)address);
}

/* The waste follows its suspect directly, so it is ranked by the same bytes. */
static void add_waste(finding_vec *findings, const struct suspect_summary *suspect)
{
    const struct group *bulk = suspect->bulk.count ? &suspect->bulk : &suspect->elements;
    struct finding finding = {.bytes = (double)suspect->bytes,
                              .command = text_copy("heapinspect types"),
                              .link.part = "types"};
    AUTO_FREE char *place = bulk->field ? text_format(" in `%s`", bulk->field) : text_copy("");
    if (2 * suspect->spare_bytes > suspect->bytes) {
        finding.code = "spare_capacity";
        finding.sentence = text_format("%s of that %s spare capacity%s, which no element uses.",
                                       human_bytes((double)suspect->spare_bytes).text,
                                       suspect->spare_is_guess ? "looks like" : "is", place);
        finding.advice = text_copy("To clear a container does not free it; shrink or replace it.");
    } else if (2 * suspect->duplicate_bytes > suspect->bytes) {
        finding.code = "duplicates";
        finding.sentence = text_format(
            "A sample of those %s %ss%s has only %s distinct value%s, so to share the copies would "
            "save about %s.",
            human_count((double)bulk->count).text, bulk->is_text ? "text" : "object", place,
            human_count((double)suspect->distinct_values).text, plural(suspect->distinct_values),
            human_bytes((double)suspect->duplicate_bytes).text);
    } else {
        alloc_free(finding.command);
        return;
    }
    findings_add(findings, finding);
}

/* It is no cause, so it comes after any. But a reader who has seen the heap's total will ask. */
static void add_untouched(finding_vec *findings, const struct suspects *suspects)
{
    if (suspects->untouched_bytes < suspects->process_bytes / 8)
        return;
    char *text = text_format("%s%s of live objects %s", suspects->weighs_by_size ? "" : "Another ",
                             human_bytes((double)suspects->untouched_bytes).text,
                             suspects->weighs_by_size
                                 ? "holds only zeros, so it may never have been touched"
                                 : "was never touched or holds only zeros, so it is not counted");
    if (suspects->untouched_anchor.root && !suspects->weighs_by_size) {
        AUTO_FREE char *anchor = phrase_anchor(&suspects->untouched_anchor);
        text_append(&text, "; ", "the largest part is under %s", anchor);
    }
    text_append(&text, "", ".");
    findings_add(findings, (struct finding){.code = "untouched",
                                            .bytes = (double)suspects->untouched_bytes,
                                            .sentence = text,
                                            .command = text_copy("heapinspect holders"),
                                            .link.part = "holders",
                                            .rank = FINDING_LAST});
}

void suspect_findings_add(finding_vec *findings, const struct suspects *suspects)
{
    bool has_advised = false;
    vec_each (suspect, &suspects->list) {
        struct finding finding = {.code = suspect->anchor.root ? "holder" : "no_main_holder",
                                  .bytes = (double)suspect->bytes,
                                  .sentence = describe_suspect(suspects, suspect),
                                  .command = trace_command(suspect->address),
                                  .link.address = suspect->address};
        bool hides_texts =
            suspect->texts.exists && !suspect->texts.names[0] && !suspect->texts.prefix;
        if (suspect->anchor.advice)
            finding.advice = text_copy(suspect->anchor.advice);
        else if (hides_texts && !has_advised)
            finding.advice = text_copy("Add --show-contents to see the text that it carries.");
        has_advised |= finding.advice != NULL;
        findings_add(findings, finding);
        add_waste(findings, suspect);
    }
    add_untouched(findings, suspects);
}
