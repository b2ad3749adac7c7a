#include "service/crash/system_calls.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/prctl.h>

#include "base/alloc.h"

/* With ENOSYS, the C library falls back to an older call, as from clone3 to clone. */
#define REFUSE SCMP_ACT_ERRNO(ENOSYS)

/* libseccomp leaves out the calls that an architecture lacks, such as stat on aarch64. */
// clang-format off
static const int allowed[] = {
    /* Descriptors that the process already has. */
    SCMP_SYS(read), SCMP_SYS(readv), SCMP_SYS(pread64), SCMP_SYS(write), SCMP_SYS(writev),
    SCMP_SYS(lseek), SCMP_SYS(close), SCMP_SYS(dup), SCMP_SYS(dup3), SCMP_SYS(ftruncate),
    SCMP_SYS(sendto), SCMP_SYS(recvmsg),
    /* Facts about files. */
    SCMP_SYS(access), SCMP_SYS(faccessat), SCMP_SYS(stat), SCMP_SYS(lstat), SCMP_SYS(fstat),
    SCMP_SYS(newfstatat), SCMP_SYS(fstatfs), SCMP_SYS(readlink), SCMP_SYS(readlinkat),
    SCMP_SYS(getdents64),
    /* Memory. */
    SCMP_SYS(mmap), SCMP_SYS(munmap), SCMP_SYS(mremap), SCMP_SYS(mprotect), SCMP_SYS(madvise),
    SCMP_SYS(brk), SCMP_SYS(memfd_create),
    /* Threads and signals. */
    SCMP_SYS(futex), SCMP_SYS(set_robust_list), SCMP_SYS(rseq), SCMP_SYS(sched_getaffinity),
    SCMP_SYS(sched_yield), SCMP_SYS(gettid), SCMP_SYS(getpid), SCMP_SYS(rt_sigaction),
    SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn), SCMP_SYS(sigaltstack),
    SCMP_SYS(restart_syscall), SCMP_SYS(exit), SCMP_SYS(exit_group),
    /* The time, and facts about the machine. */
    SCMP_SYS(clock_gettime), SCMP_SYS(clock_nanosleep), SCMP_SYS(nanosleep), SCMP_SYS(getrandom),
    SCMP_SYS(sysinfo),
};
// clang-format on

/* Each of these calls is allowed only if the masked bits of one argument have the given value. */
static const struct {
    int call;
    unsigned argument, mask, value;
} conditional[] = {
    /* Files may be opened for reading, which /proc and libdw need. musl uses the older call. */
    {SCMP_SYS(openat), 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY},
    {SCMP_SYS(open), 1, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY},
    /* Threads may be started, but processes may not. */
    {SCMP_SYS(clone), 0, CLONE_THREAD, CLONE_THREAD},
    /* The commands 0 to 3, which are F_DUPFD, F_GETFD, F_SETFD and F_GETFL, affect nobody else. */
    {SCMP_SYS(fcntl), 1, ~(unsigned)F_GETFL, 0},
};

static bool add_rules(scmp_filter_ctx filter)
{
    if (seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, REFUSE))
        return false;
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        if (seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0))
            return false;
    for (size_t i = 0; i < COUNT_OF(conditional); i++) {
        struct scmp_arg_cmp condition = {conditional[i].argument, SCMP_CMP_MASKED_EQ,
                                         conditional[i].mask, conditional[i].value};
        if (seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, conditional[i].call, 1, &condition))
            return false;
    }
    return true;
}

bool system_calls_restrict(void)
{
    scmp_filter_ctx filter = seccomp_init(REFUSE);
    bool is_installed = filter && add_rules(filter) && !seccomp_load(filter);
    seccomp_release(filter);
    return is_installed || prctl(PR_GET_SECCOMP) < 0;
}
