#include "service/watch/command_files.h"

#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/files.h"
#include "base/intern.h"
#include "base/text.h"

/* These bound the delay before the command starts, since a script may name any number of programs.
 */
enum { MAX_PROGRAMS = 16, MAX_SCRIPT_BYTES = 16 << 10, MAX_SCRIPTS = 4 };

struct search {
    elf_file_vec *files;
    struct intern seen;
    unsigned programs, scripts;
};

static bool is_new(struct search *search, const char *path)
{
    size_t count = search->seen.entries.len;
    return intern_text(&search->seen, path) == count;
}

static const struct elf_file *add_file(struct search *search, const char *path)
{
    struct elf_file *file = elf_file_open(open_regular(AT_FDCWD, path), path);
    if (file)
        vec_push(search->files, file);
    return file;
}

/* Adds the libraries that `ld.so --list` names. Only a loader under /lib is run, because a program
 * may name anything as its interpreter. */
static void add_libraries(struct search *search, const struct elf_file *program)
{
    struct bytes name = elf_file_section(program, ".interp");
    AUTO_FREE char *loader = text_copy_n(name.len ? (const char *)name.at : "", name.len),
                   *line = NULL;
    int ends[2], pid;
    if (!starts_with(loader, "/lib") || !starts_with(path_base(loader), "ld-") ||
        strstr(loader, "..") || pipe2(ends, O_CLOEXEC))
        return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    int failure = posix_spawn(&pid, loader, &actions, NULL,
                              (char *[]){loader, "--list", program->real_path, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    FILE *listing = fdopen(ends[0], "r");
    for (size_t capacity = 0; listing && getline(&line, &capacity, listing) > 0;) {
        char *arrow = strstr(line, " => "),
             *path = arrow ? arrow + strlen(" => ") : line + strspn(line, "\t"),
             *end = strstr(path, " (0x");
        if (end && !(*end = '\0') && is_new(search, path))
            add_file(search, path);
    }
    if (listing)
        fclose(listing);
    if (!failure)
        waitpid(pid, NULL, 0);
}

/* Looks up `word` as a shell would. Returns a path that the caller frees, or null. */
static char *find_program(const char *word)
{
    const char *folders = getenv("PATH");
    if (strchr(word, '/'))
        return access(word, X_OK) ? NULL : text_copy(word);
    for (const char *next = folders ? folders : "/usr/bin:/bin"; *next; next += strspn(next, ":")) {
        int length = (int)strcspn(next, ":");
        char *path = text_format("%.*s/%s", length, next, word);
        if (!access(path, X_OK))
            return path;
        alloc_free(path);
        next += length;
    }
    return NULL;
}

/* Adds each word of `text` that names a program, and looks inside those that are scripts. This
 * overwrites `text`. */
static void add_words(struct search *search, char *text)
{
    for (const char *word;
         search->programs < MAX_PROGRAMS && (word = strsep(&text, " \t\n;&|()\"'`=!"));) {
        AUTO_FREE char *path = *word ? find_program(word) : NULL;
        if (!path || !is_new(search, path))
            continue;
        const struct elf_file *program = add_file(search, path);
        if (program) {
            search->programs++;
            add_libraries(search, program);
        } else if (search->scripts++ < MAX_SCRIPTS) {
            AUTO_FREE char *script = alloc_zeroed(MAX_SCRIPT_BYTES, 1);
            AUTO_CLOSE int file = open_regular(AT_FDCWD, path);
            if (read(file, script, MAX_SCRIPT_BYTES - 1) > 0 && starts_with(script, "#!"))
                add_words(search, script + 2);
        }
    }
}

void command_files_find(char *const *command, elf_file_vec *files)
{
    struct search search = {.files = files};
    for (; *command; command++) {
        AUTO_FREE char *words = text_copy(*command);
        add_words(&search, words);
    }
    intern_free(&search.seen);
}

void command_files_free(elf_file_vec *files)
{
    vec_each (file, files)
        elf_file_close(file);
    vec_free(files);
}
