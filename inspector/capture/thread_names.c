/* jemalloc's record of a thread has no kernel id, but the thread's own TLS points at that record.
 */
#include "capture/capture.h"

struct naming {
    const struct session *session;
    struct capture *capture;
    struct map unnamed; /* from a tdata to its thread, counted through all the snapshots */
    int tid;
};

static bool name_if_record(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    struct naming *naming = context;
    size_t index = map_get(&naming->unnamed, words[0]);
    char name[64];
    if (index == NONE ||
        process_thread_file(&naming->session->process, naming->tid, "comm", name, sizeof name) < 2)
        return true;
    name[strlen(name) - 1] = '\0';
    struct snapshot *snapshot = naming->capture->snapshots.at;
    for (; index >= snapshot->threads.len; snapshot++)
        index -= snapshot->threads.len;
    snapshot->threads.at[index].name = intern_copy(&snapshot->names, name);
    return true;
}

static bool name_thread(void *context, int tid)
{
    struct naming *naming = context;
    const struct session *session = naming->session;
    naming->tid = tid;
    memory_scan(&session->target->memory,
                session_thread_storage(session, process_thread_pointer(tid)), name_if_record,
                naming);
    return true;
}

void capture_name_threads(const struct session *session, struct capture *capture)
{
    struct naming naming = {.session = session, .capture = capture};
    uint32_t index = 0;
    vec_each (snapshot, &capture->snapshots) {
        vec_each (thread, &snapshot->threads) {
            if (thread->attached && !thread->expired && !*thread->name)
                *map_at(&naming.unnamed, thread->tdata) = index;
            index++;
        }
    }
    if (naming.unnamed.len)
        process_each_thread(&session->process, name_thread, &naming);
    map_free(&naming.unnamed);
}
