/* The kinds of evidence for the type of an object. */
#pragma once

enum evidence {
    EVIDENCE_NONE,
    EVIDENCE_VTABLE,    /* it starts with the address of a class's vtable */
    EVIDENCE_DWARF,     /* a pointer of that declared type leads to it */
    EVIDENCE_CONTAINER, /* it is a part of a container of known type */
    EVIDENCE_GIVEN,     /* the user said so with --type */
    EVIDENCE_PYTHON,    /* it has the header of a CPython object */
    EVIDENCE_LIKENESS,  /* a guess, from objects that resemble it */
    EVIDENCES,
};

/* Returns the name that reports show, or null for EVIDENCE_NONE. */
static inline const char *evidence_name(enum evidence evidence)
{
    static const char *const names[EVIDENCES] = {
        [EVIDENCE_VTABLE] = "vtable",        [EVIDENCE_DWARF] = "dwarf",
        [EVIDENCE_CONTAINER] = "container",  [EVIDENCE_GIVEN] = "given",
        [EVIDENCE_PYTHON] = "python header", [EVIDENCE_LIKENESS] = "likeness (guess)"};
    return names[evidence];
}

/* Returns the text that must follow a type's name wherever its evidence is not shown, so that a
 * guess is never taken for a fact. */
static inline const char *evidence_mark(enum evidence evidence)
{
    return evidence == EVIDENCE_LIKENESS ? " (guess)" : "";
}
