#include "unwind/files/debuginfod.h"

#include <stdlib.h>

bool debuginfod_is_configured(void)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    return urls && *urls;
}

#ifdef STATIC_BUILD

const char *debuginfod_obstacle(void)
{
    return "this static build has no debuginfod client; fetch the files with debuginfod-find, "
           "and pass their folder as --debug-dir";
}

int debuginfod_fetch(const char *build_id, bool debug_file, char **path)
{
    (void)build_id;
    (void)debug_file;
    *path = NULL;
    return -1;
}

#else

#include <dlfcn.h>

/* Loaded on first use: it brings libcurl and all of its libraries, which would slow every start. */
static void *library(void)
{
    return dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE);
}

const char *debuginfod_obstacle(void)
{
    return library() ? NULL : "libdebuginfod.so.1 is missing; install libdebuginfod1";
}

int debuginfod_fetch(const char *build_id, bool debug_file, char **path)
{
    *path = NULL;
    void *handle = debuginfod_is_configured() && *build_id ? library() : NULL;
    if (!handle)
        return -1;
    void *(*begin)(void) = dlsym(handle, "debuginfod_begin");
    void (*end)(void *) = dlsym(handle, "debuginfod_end");
    int (*find)(void *, const char *, int, char **) =
        dlsym(handle, debug_file ? "debuginfod_find_debuginfo" : "debuginfod_find_executable");
    void *client = begin && end && find ? begin() : NULL;
    if (!client)
        return -1;
    int fd = find(client, build_id, 0, path);
    end(client);
    return fd < 0 ? -1 : fd;
}

#endif
