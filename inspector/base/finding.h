/* A finding is one conclusion about a target, such as "the global `sessions` holds 90 MiB".
 *
 * Any stage may add findings to a list. A report then calls findings_rank, which is the only place
 * that decides their order and which of them are worth saying. */
#pragma once

#include <stdbool.h>

#include "base/vec.h"

/* How a finding competes for the reader's attention. */
enum finding_rank {
    FINDING_BY_BYTES, /* It is ordered by its bytes, and dropped if it is small. */
    FINDING_ALWAYS,   /* It is ordered by its bytes, and never dropped. */
    FINDING_FIRST,    /* It qualifies all the others, so it comes before them. */
    FINDING_LAST, /* It is no cause, but a reader would miss it, so it comes after the others. */
};

/* Where a page has a finding's evidence. The first of these that is set counts. */
struct finding_link {
    uint64_t address; /* An object. */
    char *stack; /* Printable names of frames, innermost first, a line each. It is from malloc. */
    const char *part; /* The key of a section or a table. It is a string literal. */
};

struct finding {
    const char *code; /* A stable name for scripts, such as "holder". It is a string literal. */
    double bytes;     /* How much memory the finding is about. */
    char *sentence;   /* What was found, as one or more whole sentences. */
    char *advice;     /* What to do about it, or null. */
    char *command;    /* The command that shows the evidence, or null. */
    enum finding_rank rank;
    struct finding_link link;
};
typedef VEC(struct finding) finding_vec;

/* Appends a finding. The list takes over the finding's strings, which must come from malloc. */
void findings_add(finding_vec *findings, struct finding finding);

/* Appends copies of the findings in `from`. */
void findings_copy(finding_vec *to, const finding_vec *from);

/* Appends to each command the words that name the target, such as "-p 1234". */
void findings_complete_commands(finding_vec *findings, const char *input);

/* Sorts the findings, weightiest first; equal ones keep their order. It then drops each finding of
 * rank FINDING_BY_BYTES that would come after the first `max_count`, or that is about less than
 * `min_share` of the bytes of the weightiest. */
void findings_rank(finding_vec *findings, size_t max_count, double min_share);

/* Returns a new string with the finding's sentence, and then its advice. */
char *finding_text(const struct finding *finding);

void finding_vec_free(finding_vec *findings);
