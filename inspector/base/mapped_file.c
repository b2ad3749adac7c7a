#include "base/mapped_file.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "base/available_memory.h"
#include "base/files.h"

enum { MAX_SHARE_OF_SPACE = 8 };

static void end_for_bus_error(int number, siginfo_t *info, void *context)
{
    static const char message[] =
        "heapinspect: the core, or another file that was being read, has shrunk or its disk has "
        "failed; make sure that nothing is writing the file, check the disk, and run this again\n";
    static atomic_flag is_ending = ATOMIC_FLAG_INIT;
    (void)context;
    if (info->si_code != BUS_ADRERR) {
        signal(number, SIG_DFL);
        raise(number);
        return;
    }
    /* The first thread ends the process, and any other waits for that. */
    while (atomic_flag_test_and_set(&is_ending))
        pause();
    write_all(STDERR_FILENO, message, sizeof message - 1);
    _exit(1);
}

void mapped_files_guard(void)
{
    sigaction(SIGBUS,
              &(struct sigaction){.sa_sigaction = end_for_bus_error, .sa_flags = SA_SIGINFO}, NULL);
}

struct bytes mapped_file_open(int fd, uint64_t size)
{
    void *at = size > available_address_space() / MAX_SHARE_OF_SPACE
                   ? MAP_FAILED
                   : mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    return at == MAP_FAILED ? (struct bytes){0} : (struct bytes){at, size};
}

void mapped_file_close(struct bytes *mapping)
{
    if (mapping->at)
        munmap((void *)mapping->at, mapping->len);
    *mapping = (struct bytes){0};
}
