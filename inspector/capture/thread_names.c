/* jemalloc's record of a thread has no kernel id, but the thread's own TLS points at that record.
 */
#include "capture/capture.h"

/* How far glibc's descriptor, in which the anchor lies, reaches on either side of it. */
enum { X86_DESCRIPTOR_BELOW = 0x2e0, ARM_DESCRIPTOR_ABOVE = 0x800, MOST_TLS_BYTES = 1 << 20 };

struct naming {
    const struct session *session;
    struct capture *capture;
    struct map unnamed; /* from a tdata to its thread, counted through all the snapshots */
    uint64_t tls_size;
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
    const struct target *target = naming->session->target;
    uint64_t anchor = process_thread_anchor(tid), below = X86_DESCRIPTOR_BELOW + naming->tls_size;
    naming->tid = tid;
    if (anchor > below)
        memory_scan(&target->memory,
                    target->machine == EM_X86_64
                        ? (struct range){anchor - below, anchor - X86_DESCRIPTOR_BELOW}
                        : (struct range){anchor, anchor + ARM_DESCRIPTOR_ABOVE + naming->tls_size},
                    name_if_record, naming);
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
    /* Below the static TLS lies the thread's stack, where stale pointers to other threads' are. */
    vec_each (module, &session->modules.list)
        naming.tls_size = MIN(naming.tls_size + module->header.tls_size, MOST_TLS_BYTES);
    if (naming.unnamed.len)
        process_each_thread(&session->process, name_thread, &naming);
    map_free(&naming.unnamed);
}
