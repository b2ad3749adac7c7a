#include "capture/session.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/text.h"
#include "jemalloc/explain.h"

enum {
    MOST_RACING_SEARCHES = 20,
    MOST_TLS_BYTES = 1 << 20,
    MOST_TLS_IN_ALL = 1 << 30,
    ARM_DESCRIPTOR_BYTES = 0x800
};

void session_init(struct session *session, struct binary_cache *binaries,
                  const struct capture_options *options)
{
    *session = (struct session){.binaries = binaries, .options = *options};
}

static uint64_t fingerprint(const struct session *session)
{
    uint64_t hash = session->process.image;
    vec_each (module, &session->modules.list)
        hash = hash_word(hash ^ module->range.start);
    return hash;
}

bool session_is_settled(const struct session *session)
{
    vec_each (jemalloc, &session->jemallocs)
        if (!jemalloc->is_settled)
            return false;
    return true;
}

/* In a running process, records can be freed while their shape is checked. */
static bool may_have_raced(const struct session *session)
{
    vec_each (jemalloc, &session->jemallocs)
        if (jemalloc->state >= JEMALLOC_UNKNOWN_LAYOUT)
            return session->target->is_live;
    return false;
}

static void find_modules(struct session *session)
{
    struct target *target = session->target;
    modules_free(&session->modules);
    modules_identify(&session->modules, &target->mappings, &target->memory,
                     target->program_headers);
    session->modules.live_pid = target->is_live ? session->process.reader : 0;
    session->tls_size = session->thread_storage.len = 0;
    vec_each (module, &session->modules.list)
        session->tls_size = MIN(session->tls_size + module->header.tls_size, MOST_TLS_BYTES);
    vec_each (pointer, &target->thread_pointers)
        if (session->thread_storage.len * session->tls_size < MOST_TLS_IN_ALL)
            vec_push(&session->thread_storage, session_thread_storage(session, *pointer));
}

struct range session_thread_storage(const struct session *session, uint64_t thread_pointer)
{
    if (thread_pointer <= session->tls_size || thread_pointer >= ADDRESS_LIMIT)
        return (struct range){0};
    if (session->target->machine == EM_X86_64)
        return (struct range){thread_pointer - session->tls_size, thread_pointer};
    return (struct range){thread_pointer,
                          thread_pointer + ARM_DESCRIPTOR_BYTES + session->tls_size};
}

bool session_heap(const struct session *session, const struct jemalloc *jemalloc,
                  const struct memory *memory, struct heap *heap)
{
    bool opened = heap_open(heap, (struct reader){memory, &jemalloc->layout});
    heap->thread_storage = &session->thread_storage;
    return opened;
}

static void find_jemallocs(struct session *session)
{
    struct target *target = session->target;
    if (session->fingerprint == fingerprint(session) && session_is_settled(session)) {
        vec_each (jemalloc, &session->jemallocs) {
            struct module *module = modules_find(&session->modules, jemalloc->module.start);
            if (module)
                binary_cache_match(session->binaries, &session->modules, module, NULL);
        }
        return;
    }
    session->fingerprint = fingerprint(session);
    for (int tries = 0; !tries || (tries < MOST_RACING_SEARCHES && may_have_raced(session));
         tries++) {
        if (tries)
            sleep_seconds(1e-3);
        jemalloc_find(session->binaries, &session->modules, &target->mappings, &session->jemallocs);
    }
    vec_each (jemalloc, &session->jemallocs)
        jemalloc->layout.assumed_period = session->options.assumed_period;
}

bool session_open_core(struct session *session, int fd, struct error *error)
{
    if (!core_open(&session->core, fd, error))
        return false;
    session->target = &session->core.target;
    find_modules(session);
    find_jemallocs(session);
    return true;
}

bool session_adopt_process(struct session *session, struct error *error)
{
    session->target = &session->process.target;
    page_cache_init(&session->cache, &session->process);
    return session_refresh(session, error);
}

bool session_open_process(struct session *session, int pid, struct error *error)
{
    return process_open(&session->process, pid, error) && session_adopt_process(session, error);
}

/* The process may have changed its root since the last time. */
static void follow_root(struct session *session)
{
    struct locator *locator = &session->binaries->locator;
    AUTO_FREE char *path = text_format("task/%d/root", session->process.reader);
    int root =
        locator->options.sysroot ? -1 : openat(session->process.folder, path, O_PATH | O_CLOEXEC);
    if (root >= 0) {
        close_indirect(&locator->target_root);
        locator->target_root = root;
    }
}

static bool refresh_modules(struct session *session, struct error *error)
{
    /* On failure the old mappings stay, and so must the modules that point into them. */
    if (!process_refresh(&session->process, error))
        return false;
    follow_root(session);
    find_modules(session);
    return true;
}

bool session_refresh(struct session *session, struct error *error)
{
    if (!refresh_modules(session, error))
        return false;
    find_jemallocs(session);
    return true;
}

void session_hold_binaries(struct session *session)
{
    struct error ignored;
    refresh_modules(session, &ignored);
    vec_each (module, &session->modules.list)
        binary_cache_match(session->binaries, &session->modules, module, NULL);
}

void session_close(struct session *session)
{
    vec_free(&session->jemallocs);
    vec_free(&session->thread_storage);
    modules_free(&session->modules);
    page_cache_free(&session->cache);
    process_close(&session->process);
    core_close(&session->core);
}

/* A core that lacks jemalloc's data cannot show whether there was a jemalloc. */
static bool explain_lack(const struct session *session, struct error *error)
{
    const struct target *target = session->target;
    if (target->lacks_own_data)
        return fail(
            error,
            "the core holds none of the process's own memory, because coredump_filter left it "
            "out; write 0x33 to /proc/PID/coredump_filter before the next crash");
    if (target->is_cut)
        return fail(error, "nothing of jemalloc's is left to read, because %s",
                    target->notes.at[target->notes.len - 1].text);
    return true;
}

static bool explain_first(struct session *session, struct error *error)
{
    if (!session->jemallocs.len)
        return explain_lack(session, error) &&
               explain_no_jemalloc(session->binaries, &session->modules, error);
    const struct jemalloc *first = session->jemallocs.at;
    return (first->state != JEMALLOC_ROOTS_LOST || explain_lack(session, error)) &&
           explain_state(first, &session->modules, error);
}

bool session_has_profiler(struct session *session, struct error *error)
{
    return (session->jemallocs.len && session->jemallocs.at->state == JEMALLOC_PROFILING) ||
           explain_first(session, error);
}

bool session_has_page_map(struct session *session, struct error *error)
{
    vec_each (jemalloc, &session->jemallocs)
        if (jemalloc->layout.page_map)
            return true;
    if (!session->jemallocs.len || session->jemallocs.at->state == JEMALLOC_NOT_STARTED)
        return explain_first(session, error);
    return explain_lack(session, error) &&
           fail(error,
                "the page map of the jemalloc in %s is damaged or has an unknown layout; jemalloc "
                "5.1 to 5.3 with "
                "48-bit addresses can be read, and --debug-dir with its debug file may help",
                path_base(explain_module_path(session->jemallocs.at, &session->modules)));
}

void session_describe(const struct session *session, note_vec *notes)
{
    const struct target *target = session->target;
    if (target->pid)
        notes_add(notes, NOTE_FACT, "process: %s (pid %d)", target->name, target->pid);
    if (target->is_live)
        notes_add(notes, NOTE_FACT, "source: the process's memory");
    else if (target->signal)
        notes_add(notes, NOTE_FACT, "source: a core dump, made at %s", signal_name(target->signal));
    else
        notes_add(notes, NOTE_FACT, "source: a core dump");
    notes_copy(notes, &target->notes);
}
