#include "output/growth.h"

#include "base/sort.h"
#include "base/text.h"
#include "output/escape.h"
#include "output/summary.h"
#include "profile/sampling.h"

/* A further holder gets a sentence if it has grown by a tenth as much as the first. */
enum { HOLDERS_TOLD = 3, MAX_TOLD_COLUMNS = 160, SHARE_OF_FIRST = 10 };

struct type_change {
    const char *name;
    struct tally tally;
};
typedef VEC(struct type_change) type_change_vec;

static int by_change(const void *left, const void *right)
{
    const struct type_change *a = left, *b = right;
    int order = COMPARE(llabs(b->tally.value), llabs(a->tally.value));
    return order ? order : strcmp(a->name, b->name);
}

static type_change_vec list_types(const struct profile *profile)
{
    type_change_vec types = {0};
    CLEANUP(map_free) struct map index_of_name = {0};
    struct type_pair pair = sampling_pair(profile, profile->default_type);
    vec_each (sample, &profile->samples) {
        const struct label *label = profile_find_label(profile, sample, LABEL_TYPE);
        if (!label) {
            vec_free(&types);
            return types;
        }
        uint32_t *index = map_at(&index_of_name, label->text);
        if (*index == NONE) {
            *index = (uint32_t)types.len;
            vec_push(&types, {.name = profile_text(profile, label->text)});
        }
        struct tally *tally = &vec_at(&types, *index).tally;
        int64_t objects = tally->objects;
        tally_add(tally, profile, sample, &pair);
        tally->objects = profile_find_label(profile, sample, LABEL_PART) ? objects : tally->objects;
    }
    size_t kept = 0;
    vec_each (type, &types)
        if (type->tally.value)
            types.at[kept++] = *type;
    types.len = kept;
    vec_sort(&types, by_change);
    return types;
}

/* Returns a new string, as "1.5 MiB and 1,000 objects". */
static char *describe_growth(const struct profile *profile, const struct tally *tally)
{
    char *text = text_copy(profile_amount(profile, (double)tally->value).text);
    if (tally->objects > 0 && tally->objects != tally->value)
        text_append(&text, " and ", "%s object%s", human_count((double)tally->objects).text,
                    plural((uint64_t)tally->objects));
    return text;
}

static void tell(finding_vec *findings, const char *code, int64_t bytes, char *sentence,
                 struct finding_link link)
{
    findings_add(findings, (struct finding){.code = code,
                                            .bytes = fabs((double)bytes),
                                            .sentence = sentence,
                                            .link = link});
}

static void tell_holder(finding_vec *findings, const struct sites *sites,
                        const struct stacks *stacks, const struct site *holder)
{
    const struct profile *profile = sites->names.profile;
    size_t most = SIZE_MAX;
    for (size_t i = 0; i < stacks->tallies.len; i++) {
        struct stack stack = stacks_get(stacks, i);
        if (stack.at[stack.len - 1] == holder->id &&
            (most == SIZE_MAX || stacks->tallies.at[i].value > stacks->tallies.at[most].value))
            most = i;
    }
    AUTO_FREE char *name = text_shortened(holder->name, MAX_TOLD_COLUMNS, false),
                   *growth = describe_growth(profile, &holder->flat);
    char *sentence = text_format(
        "`%s` grew by %s, to %s", name, growth,
        profile_amount(profile, (double)(holder->flat.before + holder->flat.value)).text);
    /* A path that gained more than its holder did has only taken over from another. */
    const struct tally *part = most == SIZE_MAX ? NULL : &stacks->tallies.at[most];
    if (part && part->value <= holder->flat.value && 2 * part->value > holder->flat.value) {
        AUTO_FREE char *path = names_join_path(&sites->names, stacks_get(stacks, most)),
                       *shown = text_shortened(path, MAX_TOLD_COLUMNS, true);
        text_append(&sentence, "; ", "%s of that is at %s",
                    part->value == holder->flat.value
                        ? "all"
                        : profile_amount(profile, (double)part->value).text,
                    shown);
    }
    text_append(&sentence, "", ".");
    tell(findings, "growth", holder->flat.value, sentence,
         (struct finding_link){.stack = text_printable(holder->name)});
}

static void tell_type(finding_vec *findings, const struct profile *profile)
{
    AUTO_VEC type_change_vec types = list_types(profile);
    vec_each (type, &types) {
        if (type->tally.value < 0)
            continue;
        AUTO_FREE char *name = text_shortened(type->name, MAX_TOLD_COLUMNS, false),
                       *growth = describe_growth(profile, &type->tally);
        tell(findings, "growth_by_type", type->tally.value,
             text_format("By type or size, `%s` grew most: by %s.", name, growth),
             (struct finding_link){.part = "types"});
        return;
    }
}

void growth_tell(finding_vec *findings, struct sites *sites)
{
    const struct profile *profile = sites->names.profile;
    const struct tally *total = &sites->total;
    CLEANUP(stacks_free) struct stacks stacks;
    stacks_group(&stacks, &sites->names, NULL);
    int64_t first = 0;
    vec_each (site, &sites->list) {
        if (site->flat.value <= first / SHARE_OF_FIRST || findings->len == HOLDERS_TOLD)
            continue;
        first = MAX(first, site->flat.value);
        tell_holder(findings, sites, &stacks, site);
    }
    if (first)
        tell_type(findings, profile);
    tell(findings, "change", total->value,
         text_format("%sThe total went from %s to %s.", first ? "" : "No holder grew. ",
                     profile_amount(profile, (double)total->before).text,
                     profile_amount(profile, (double)(total->before + total->value)).text),
         (struct finding_link){0});
}

void growth_add_types(struct document *document, const struct profile *profile,
                      const struct view *view)
{
    AUTO_VEC type_change_vec types = list_types(profile);
    struct document_table *table = document_add_table(document, "types", "Largest changes by type");
    size_t rows = table_limit(table, types.len, view->top);
    for (size_t i = 0; i < rows; i++) {
        const struct tally *tally = &vec_at(&types, i).tally;
        struct document *row = table_add_row(table);
        document_add(row, "change", "change", summary_change_value(profile, tally->value));
        document_add(row, "objects", "objects",
                     value_shown_as(value_integer(tally->objects), "%s%s",
                                    tally->objects > 0 ? "+" : "",
                                    human_count((double)tally->objects).text));
        document_add(row, "before", "before", summary_amount(profile, tally->before));
        document_add(row, "after", "after", summary_amount(profile, tally->before + tally->value));
        document_add(row, "name", "type or size", value_long_name(types.at[i].name, ""));
    }
}
