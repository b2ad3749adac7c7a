#include "symbolize/module_notes.h"

#include "base/text.h"
#include "unwind/files/debuginfod.h"

static void warn_of_missing(note_vec *notes, const struct module *module)
{
    const char *obstacle = debuginfod_is_configured() ? debuginfod_obstacle() : NULL;
    if (obstacle)
        notes_add(notes, NOTE_NO_DEBUGINFOD, "DEBUGINFOD_URLS is set, but %s", obstacle);
    AUTO_FREE char *cause = module->problem
                                ? text_copy(module->problem)
                                : text_format("%s%s%s%s was not found", module->path,
                                              *module->build_id ? " (build ID " : "",
                                              module->build_id, *module->build_id ? ")" : "");
    notes_add_about(
        notes, NOTE_BINARY_MISSING, module->path,
        "%s; its frames stay addresses until you give it with %s--sysroot or --debug-dir", cause,
        module->is_main ? "--exe, " : "");
}

bool path_is_system_runtime(const char *path)
{
    static const char *const names[] = {"ld-linux",     "libc.so", "libpthread.so", "libgcc_s.so",
                                        "libstdc++.so", "ld-musl", "libc.musl"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (starts_with(path_base(path), names[i]))
            return true;
    return false;
}

void module_notes_add(note_vec *notes, const struct modules *modules, const struct module *module)
{
    if (!module->binary) {
        warn_of_missing(notes, module);
        return;
    }
    if (module->problem)
        notes_add_about(notes, NOTE_BINARY_REFUSED, module->path, "%s; %s is used instead",
                        module->problem, module->binary->file->path);
    if (module->match == MATCH_PLAUSIBLE && modules->memory)
        notes_add_about(
            notes, NOTE_BINARY_UNVERIFIED, module->path,
            "the names from %s are unverified: there is no build ID to compare, though the "
            "file agrees with all that the target holds of it",
            module->binary->file->path);
    if (module->binary->dwarf_problem)
        notes_add_about(notes, NOTE_DWARF_UNUSABLE, module->path,
                        "%s: %s, so files, lines and inlined calls may be missing; add its debug "
                        "files with --debug-dir",
                        module->path, module->binary->dwarf_problem);
}
