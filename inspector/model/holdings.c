#include "model/holdings.h"

void holders_free(struct holders *holders)
{
    vec_free(&holders->list);
    intern_free(&holders->strings);
}

void type_groups_free(struct type_groups *groups)
{
    vec_free(&groups->list);
    vec_free(&groups->hiding);
    intern_free(&groups->strings);
}

void leaks_free(struct leaks *leaks)
{
    vec_each (group, &leaks->groups)
        vec_free(&group->stack);
    vec_free(&leaks->groups);
    intern_free(&leaks->strings);
}

void trace_free(struct trace *trace)
{
    vec_free(&trace->path);
    vec_free(&trace->referrers);
    vec_free(&trace->stack);
    intern_free(&trace->strings);
}

void shares_offer(struct share shares[MOST_SHARES], struct share share)
{
    for (size_t i = 0; i < MOST_SHARES && share.name; i++) {
        if (shares[i].name && shares[i].bytes >= share.bytes)
            continue;
        struct share smaller = shares[i];
        shares[i] = share;
        share = smaller;
    }
}
