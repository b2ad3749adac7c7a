#include "report/report_data.h"

#include "base/text.h"

void report_data_free(struct report_data *data)
{
    memory_summary_free(&data->summary);
    profile_free(&data->stacks);
    profile_free(&data->threads);
    profile_free(&data->paths);
    holders_free(&data->holders);
    type_groups_free(&data->types);
    leaks_free(&data->leaks);
    excerpt_free(&data->excerpt);
    alloc_free(data->input);
    death_free(&data->death);
    heap_check_free(&data->check);
    suspects_free(&data->suspects);
    finding_vec_free(&data->findings);
    texts_free(&data->unknowns);
    notes_free(&data->notes);
}
