/* Why an object is taken to be of its type. */
#pragma once

enum evidence {
    EVIDENCE_NONE,
    EVIDENCE_VTABLE,
    EVIDENCE_DWARF,
    EVIDENCE_CONTAINER,
    EVIDENCE_GIVEN, /* by --type */
    EVIDENCE_PYTHON,
    EVIDENCE_LIKENESS,
    EVIDENCES,
};

/* Null for none. */
static inline const char *evidence_name(enum evidence evidence)
{
    static const char *const names[EVIDENCES] = {
        [EVIDENCE_VTABLE] = "vtable",        [EVIDENCE_DWARF] = "dwarf",
        [EVIDENCE_CONTAINER] = "container",  [EVIDENCE_GIVEN] = "given",
        [EVIDENCE_PYTHON] = "python header", [EVIDENCE_LIKENESS] = "likeness (guess)"};
    return names[evidence];
}

/* What follows the name of a type wherever its evidence is not shown. */
static inline const char *evidence_mark(enum evidence evidence)
{
    return evidence == EVIDENCE_LIKENESS ? " (guess)" : "";
}
