#include "graph/budget.h"

#include "base/available_memory.h"
#include "base/spill.h"
#include "base/text.h"

enum {
    /* An object takes 4 bytes in each of eight arrays: its class, first edge, claimant, owner,
     * place in the order, path, dominators and thread. */
    LEAST_FOR_AN_OBJECT = 32,
    /* This allows for queues and lists too, which grow by doubling. */
    USUAL_FOR_AN_OBJECT = 52,
    /* A span takes its entry in the index, and its bits. */
    BYTES_FOR_A_SPAN = 64,
    /* An edge takes 4 bytes. One more allows for the array's spare capacity. */
    BYTES_FOR_AN_EDGE = 5,
    USUAL_EDGES_OF_AN_OBJECT = 2,
};

static uint64_t bytes_for(const struct budget *budget, uint64_t for_an_object, uint64_t edges)
{
    return budget->objects * for_an_object + budget->spans * BYTES_FOR_A_SPAN +
           edges * BYTES_FOR_AN_EDGE;
}

/* Gives the edges all that the objects leave of `room`, and returns whether that is enough. */
static bool fits(struct budget *budget, uint64_t for_an_object, uint64_t edges, uint64_t room)
{
    if (bytes_for(budget, for_an_object, edges) > room)
        return false;
    budget->max_edges =
        MIN((room - bytes_for(budget, for_an_object, 0)) / BYTES_FOR_AN_EDGE, UINT32_MAX);
    return true;
}

/* Files are slower than memory, and a tight fit in memory may fail late. So the choices are, in
 * this order: ample memory, files, and memory with room for the `least_edges` alone. */
static bool find_room(struct budget *budget, uint64_t edges, uint64_t least_edges,
                      struct error *error)
{
    if (!spill_is_on() && fits(budget, USUAL_FOR_AN_OBJECT, edges, budget->memory))
        return true;
    uint64_t size = bytes_for(budget, USUAL_FOR_AN_OBJECT, edges);
    AUTO_FREE char *reason =
        text_format("the graph of these %s objects needs about %s, and only %s of memory is "
                    "available",
                    human_count((double)budget->objects).text, human_bytes((double)size).text,
                    human_bytes((double)budget->memory).text);
    bool was_spilling = spill_is_on();
    if (spill_start(size, reason, error))
        /* The user has been told this size, and is told again before a quarter more is taken. */
        return fits(budget, USUAL_FOR_AN_OBJECT, edges, size + size / 4);
    return (!was_spilling && fits(budget, LEAST_FOR_AN_OBJECT, least_edges, budget->memory)) ||
           fail(error, "%s; %s, or see 'heapinspect arenas', which needs little", reason,
                error->message);
}

bool budget_open(struct budget *budget, uint64_t objects, uint64_t spans, struct error *error)
{
    *budget = (struct budget){objects, spans, available_memory(), 0};
    return find_room(budget, USUAL_EDGES_OF_AN_OBJECT * objects, 0, error);
}

bool budget_raise(struct budget *budget, uint64_t edges, struct error *error)
{
    if (budget->max_edges == UINT32_MAX)
        return fail(error,
                    "the heap has more pointers than the limit of %s; 'heapinspect arenas' has no "
                    "such limit",
                    human_count(UINT32_MAX).text);
    edges = MIN(MAX(edges, budget->max_edges + 1), UINT32_MAX);
    return find_room(budget, edges, edges, error);
}

void budget_close(struct budget *budget)
{
    if (budget->memory || budget->objects)
        spill_stop();
    *budget = (struct budget){0};
}
