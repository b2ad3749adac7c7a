#include "service/crash/core_start.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/files.h"

/* The default capacity of a pipe. The core lists its mappings first, so with more than 1,100
 * mappings the registers lie beyond these bytes. We do not enlarge the pipe: whole cores would then
 * fit, and their processes would not wait for us. */
enum { PEEKED_BYTES = 64 << 10 };
#define QUIET_SECONDS 2e-3
#define MAX_WAIT_SECONDS 0.5

/* Waits until the pipe has bytes and has stopped filling. A pipe fills by pages, so it may be full
 * at fewer bytes than its capacity. */
static void await_bytes(int pipe)
{
    double deadline = clock_seconds() + MAX_WAIT_SECONDS;
    for (int before = 0, now;
         !ioctl(pipe, FIONREAD, &now) && (!now || now > before) && clock_seconds() < deadline;
         before = now)
        sleep_seconds(QUIET_SECONDS);
}

int core_start_peek(int pipe)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return -1;
    AUTO_CLOSE int out = ends[0], in = ends[1];
    await_bytes(pipe);
    ssize_t size = tee(pipe, in, PEEKED_BYTES, SPLICE_F_NONBLOCK);
    AUTO_FREE char *bytes = alloc_zeroed(PEEKED_BYTES, 1);
    int file = size > 0 ? memfd_create("core", MFD_CLOEXEC) : -1;
    if (file >= 0 &&
        (read_up_to(out, bytes, (size_t)size) != size || !write_all(file, bytes, (size_t)size)))
        close_indirect(&file);
    return file;
}

bool core_start_open(struct core *core, int file)
{
    *core = (struct core){0};
    return file >= 0 && core_open(core, (struct core_file){.fd = file}, &(struct error){0});
}
