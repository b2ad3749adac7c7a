#include "unit.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/files.h"
#include "service/crash/file_policy.h"
#include "service/crash/system_calls.h"

static bool is_handed_over(uint16_t type, uint64_t section_flags)
{
    struct {
        Elf64_Ehdr header;
        Elf64_Shdr section;
    } file = {{.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB},
               .e_type = type,
               .e_shoff = sizeof file.header,
               .e_shnum = 1,
               .e_shentsize = sizeof file.section},
              {.sh_type = SHT_PROGBITS, .sh_flags = section_flags}};
    AUTO_CLOSE int fd = memfd_create("elf", 0);
    assert_true(write_all(fd, &file, sizeof file));
    return file_may_be_handed_over(fd);
}

TEST(only_programs_libraries_and_debug_files_are_handed_over)
{
    assert_true(is_handed_over(ET_EXEC, SHF_ALLOC));
    assert_true(is_handed_over(ET_DYN, SHF_ALLOC));
    assert_true(is_handed_over(ET_REL, 0));
    assert_false(is_handed_over(ET_REL, SHF_ALLOC));
    assert_false(is_handed_over(ET_CORE, 0));
    assert_false(is_handed_over(ET_NONE, 0));
    AUTO_CLOSE int text = open("/etc/passwd", O_RDONLY);
    assert_false(file_may_be_handed_over(text));
    assert_false(file_may_be_handed_over(-1));
}

static void *do_nothing(void *argument)
{
    return argument;
}

static bool is_refused(long result)
{
    return result < 0 && errno == ENOSYS;
}

/* The number of the first thing that is not as it should be, or 0. */
static int try_the_filter(void)
{
    pthread_t thread;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) || !system_calls_restrict())
        return 1;
    bool checks[] = {
        is_refused(socket(AF_INET, SOCK_STREAM, 0)),
        is_refused(socket(AF_UNIX, SOCK_STREAM, 0)),
        is_refused(open("/dev/null", O_WRONLY)),
        is_refused(open("/dev/null", O_RDONLY | O_CREAT, 0600)),
        is_refused(unlink("/no/such/file")),
        is_refused(kill(getpid(), 0)),
        is_refused(execl("/no/such/program", "program", NULL)),
        is_refused(fork()),
        open("/dev/null", O_RDONLY) >= 0,
        !pthread_create(&thread, NULL, do_nothing, NULL) && !pthread_join(thread, NULL),
    };
    for (int i = 0; i < (int)COUNT_OF(checks); i++)
        if (!checks[i])
            return i + 2;
    return 0;
}

TEST(the_filter_leaves_only_reading_and_threads)
{
    int pid = fork(), status = -1;
    if (!pid)
        _exit(try_the_filter());
    waitpid(pid, &status, 0);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_programs_libraries_and_debug_files_are_handed_over),
        cmocka_unit_test(the_filter_leaves_only_reading_and_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
