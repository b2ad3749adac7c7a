#include "report/report_data.h"

#include "base/text.h"

void findings_free(struct findings *findings)
{
    memory_summary_free(&findings->summary);
    profile_free(&findings->stacks);
    profile_free(&findings->threads);
    profile_free(&findings->paths);
    holders_free(&findings->holders);
    type_groups_free(&findings->types);
    leaks_free(&findings->leaks);
    texts_free(&findings->conclusions);
    texts_free(&findings->gaps);
    notes_free(&findings->notes);
}
