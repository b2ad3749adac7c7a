#include "service/crash/system_calls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/vec.h"

#ifdef __aarch64__
#define OUR_ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#define OUR_ARCHITECTURE AUDIT_ARCH_X86_64
#endif
#define REFUSE (SECCOMP_RET_ERRNO | ENOSYS)

// clang-format off
static const unsigned allowed[] = {
    SYS_read, SYS_readv, SYS_pread64, SYS_write, SYS_writev, SYS_lseek, SYS_close, SYS_dup, SYS_dup3, SYS_memfd_create,
    SYS_faccessat, SYS_ftruncate,
    SYS_fstat, SYS_newfstatat, SYS_fstatfs, SYS_readlinkat, SYS_getdents64,
    SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_brk,
    SYS_futex, SYS_set_robust_list, SYS_sched_getaffinity, SYS_sched_yield, SYS_gettid, SYS_getpid,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack, SYS_restart_syscall,
    SYS_clock_gettime, SYS_clock_nanosleep, SYS_nanosleep, SYS_getrandom, SYS_sysinfo,
    SYS_sendto, SYS_recvmsg, SYS_exit, SYS_exit_group,
#ifdef SYS_rseq
    SYS_rseq,
#endif
#ifdef SYS_readlink
    SYS_readlink, SYS_access, SYS_stat, SYS_lstat,
#endif
};
// clang-format on

/* A call that is allowed only if these bits of one argument have this value. */
static const struct {
    unsigned call, argument, bits, value;
} conditional[] = {
    {SYS_openat, 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY}, /* for /proc, and for libdw */
#ifdef SYS_open
    {SYS_open, 1, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY}, /* the same, with musl */
#endif
    {SYS_clone, 0, CLONE_THREAD, CLONE_THREAD},
    {SYS_fcntl, 1, ~(unsigned)F_GETFL, 0}, /* the commands up to F_GETFL concern only ourselves */
};

typedef VEC(struct sock_filter) instruction_vec;

static void load(instruction_vec *code, size_t offset)
{
    vec_push(code, BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (unsigned)offset));
}

static void answer(instruction_vec *code, unsigned verdict)
{
    vec_push(code, BPF_STMT(BPF_RET | BPF_K, verdict));
}

static void skip_unless(instruction_vec *code, unsigned value, uint8_t count)
{
    vec_push(code, BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count));
}

bool system_calls_restrict(void)
{
    AUTO_VEC instruction_vec code = {0};
    load(&code, offsetof(struct seccomp_data, arch));
    vec_push(&code, BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OUR_ARCHITECTURE, 1, 0));
    answer(&code, REFUSE);
    load(&code, offsetof(struct seccomp_data, nr));
    for (size_t i = 0; i < COUNT_OF(allowed); i++) {
        skip_unless(&code, allowed[i], 1);
        answer(&code, SECCOMP_RET_ALLOW);
    }
    for (size_t i = 0; i < COUNT_OF(conditional); i++) {
        skip_unless(&code, conditional[i].call, 5);
        load(&code,
             offsetof(struct seccomp_data, args) + sizeof(uint64_t) * conditional[i].argument);
        vec_push(&code, BPF_STMT(BPF_ALU | BPF_AND | BPF_K, conditional[i].bits));
        skip_unless(&code, conditional[i].value, 1);
        answer(&code, SECCOMP_RET_ALLOW);
        answer(&code, REFUSE);
    }
    answer(&code, REFUSE);
    struct sock_fprog program = {(unsigned short)code.len, code.at};
    return !prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program) || prctl(PR_GET_SECCOMP) < 0;
}
