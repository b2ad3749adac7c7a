#include "suspects/suspects_data.h"

void suspects_free(struct suspects *suspects)
{
    vec_each (suspect, &suspects->list)
        vec_free(&suspect->steps);
    vec_free(&suspects->list);
    vec_free(&suspects->mappings);
    intern_free(&suspects->strings);
    *suspects = (struct suspects){0};
}
