#include "base/finding.h"

void findings_add(finding_vec *findings, struct finding finding)
{
    vec_push(findings, finding);
}

static char *copy_or_null(const char *text)
{
    return text ? text_copy(text) : NULL;
}

void findings_copy(finding_vec *to, const finding_vec *from)
{
    vec_each (each, from)
        vec_push(to, {each->code,
                      each->bytes,
                      text_copy(each->sentence),
                      copy_or_null(each->advice),
                      copy_or_null(each->command),
                      each->rank,
                      {each->link.address, copy_or_null(each->link.stack), each->link.part}});
}

void findings_complete_commands(finding_vec *findings, const char *input)
{
    vec_each (finding, findings)
        if (finding->command)
            text_append(&finding->command, " ", "%s", input);
}

static void finding_free(struct finding *finding)
{
    alloc_free(finding->sentence);
    alloc_free(finding->advice);
    alloc_free(finding->command);
    alloc_free(finding->link.stack);
}

static bool outweighs(const struct finding *a, const struct finding *b)
{
    if ((a->rank == FINDING_FIRST) != (b->rank == FINDING_FIRST))
        return a->rank == FINDING_FIRST;
    if ((a->rank == FINDING_LAST) != (b->rank == FINDING_LAST))
        return b->rank == FINDING_LAST;
    return a->rank != FINDING_FIRST && a->bytes > b->bytes;
}

/* An insertion sort is stable, and a list has a few dozen findings at most. */
static void sort_by_weight(finding_vec *findings)
{
    for (size_t i = 1; i < findings->len; i++) {
        struct finding moved = findings->at[i];
        size_t place = i;
        for (; place && outweighs(&moved, &findings->at[place - 1]); place--)
            findings->at[place] = findings->at[place - 1];
        findings->at[place] = moved;
    }
}

void findings_rank(finding_vec *findings, size_t max_count, double min_share)
{
    sort_by_weight(findings);
    size_t kept = 0;
    double weightiest = 0;
    vec_each (finding, findings) {
        if (finding->rank != FINDING_FIRST)
            weightiest = MAX(weightiest, finding->bytes);
        if (finding->rank != FINDING_BY_BYTES ||
            (kept < max_count && finding->bytes >= min_share * weightiest))
            findings->at[kept++] = *finding;
        else
            finding_free(finding);
    }
    findings->len = kept;
}

char *finding_text(const struct finding *finding)
{
    return finding->advice ? text_format("%s %s", finding->sentence, finding->advice)
                           : text_copy(finding->sentence);
}

void finding_vec_free(finding_vec *findings)
{
    vec_each (finding, findings)
        finding_free(finding);
    vec_free(findings);
}
