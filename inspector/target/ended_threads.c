#include "target/ended_threads.h"

#include "base/text.h"

/* A link is glibc's list_t, with `next` and `prev`. MAX_LINKS bounds the walk of a damaged list. */
enum { LINK_BYTES = 16, MAX_LINKS = 1 << 20 };

struct search {
    const struct target *target;
    const struct memory *memory;
    struct map seen_stacks, seen_links;
    u64_vec links; /* yet to follow */
    thread_memory_vec ended;
};

/* Queues `link` if it looks like a member of a ring: the `prev` of its `next` must point back at
 * it. */
static void offer_link(struct search *self, uint64_t link)
{
    uint64_t next = memory_pointer(self->memory, link);
    if (next && memory_pointer(self->memory, next + LINK_BYTES / 2) == link &&
        self->seen_links.len < MAX_LINKS && map_add(&self->seen_links, link))
        vec_push(&self->links, link);
}

static void add_thread(struct search *self, struct thread_memory thread, bool has_ended)
{
    if (!map_add(&self->seen_stacks, thread.stack.end))
        return;
    if (has_ended)
        vec_push(&self->ended, thread);
    struct range links = thread_memory_links(self->target, thread);
    for (uint64_t link = links.start; link < links.end; link += LINK_BYTES)
        offer_link(self, link);
}

/* Finds adjacent stacks from the top of `rest` downwards. Many stacks share one mapping from
 * glibc 2.42 on, and wherever they have no guard pages. */
static void search_down(struct search *self, struct range rest)
{
    for (struct thread_memory found; rest.start < rest.end; rest.end = found.guard) {
        found = thread_memory_at_top(self->target, self->memory, rest);
        if (!found.stack.end)
            return;
        add_thread(self, found, true);
    }
}

/* Searches the anonymous mappings for stacks. Reading an untouched page of a running process costs
 * it page tables, so there only mappings with a guard page are tried. */
static void search_mappings(struct search *self)
{
    const struct mappings *mappings = &self->target->mappings;
    bool is_direct = self->target->is_live && self->memory == &self->target->memory;
    vec_each (mapping, &mappings->list) {
        bool has_guard = mapping > mappings->list.at && !mapping[-1].access &&
                         mapping[-1].range.end == mapping->range.start;
        if ((!*mapping->path || starts_with(mapping->path, "[anon: glibc")) &&
            (mapping->access & MAY_WRITE) && (has_guard || !is_direct))
            search_down(self, mapping->range);
    }
}

/* A link that lies in no struct pthread is the head of a list. glibc keeps the heads of its lists
 * of stacks side by side, so the head's neighbours are tried too. */
static void follow_links(struct search *self)
{
    while (self->links.len) {
        uint64_t link = self->links.at[--self->links.len];
        struct thread_memory found = thread_memory_at_link(self->target, self->memory, link);
        offer_link(self, memory_pointer(self->memory, link));
        if (found.stack.end) {
            add_thread(self, found, true);
        } else {
            offer_link(self, link - LINK_BYTES);
            offer_link(self, link + LINK_BYTES);
        }
    }
}

thread_memory_vec ended_threads_list(const struct target *target, const struct memory *memory)
{
    struct search self = {.target = target, .memory = memory};
    bool knows_all = target->threads.len;
    vec_each (thread, &target->threads) {
        struct thread_memory live = thread_memory_find(target, memory, thread);
        knows_all &= live.stack.end != 0;
        add_thread(&self, live, false);
    }
    if (knows_all) {
        search_mappings(&self);
        follow_links(&self);
    }
    map_free(&self.seen_stacks);
    map_free(&self.seen_links);
    vec_free(&self.links);
    return self.ended;
}

void ended_threads_note_vanished(struct target *target)
{
    target->vanished.len = 0;
    if (!target->is_forked)
        return;
    AUTO_VEC thread_memory_vec ended = ended_threads_list(target, &target->memory);
    vec_each (thread, &ended)
        vec_push(&target->vanished, thread->thread_pointer);
}
