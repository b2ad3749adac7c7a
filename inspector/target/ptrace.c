#include "target/ptrace.h"

#include <elf.h>
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

/* glibc lacks the name that its manual gives. */
#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

/* Each of our threads waits only for what it has itself forked or seized. */
#define OUR_OWN (__WALL | __WNOTHREAD)

static _Thread_local sigjmp_buf *volatile waiting_seize;

int thread_timer_signal(void)
{
    return SIGRTMAX - 1;
}

/* The kernel restarts an interrupted seize whatever the handler's flags are, so the handler leaves
 * it with a jump. */
static void abandon_seize(int signal)
{
    (void)signal;
    if (waiting_seize)
        siglongjmp(*waiting_seize, 1);
}

int thread_seize(int tid, unsigned options, double timeout)
{
    struct sigaction action = {.sa_handler = abandon_seize, .sa_flags = SA_NODEFER | SA_RESTART};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = thread_timer_signal()};
    event.sigev_notify_thread_id = gettid();
    /* Use the system calls directly, because libc's timers may allocate. */
    int timer;
    sigaction(event.sigev_signo, &action, NULL);
    bool has_timer = !syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer);

    sigjmp_buf jump;
    volatile int result = ETIMEDOUT;
    if (!sigsetjmp(jump, false)) {
        waiting_seize = &jump;
        if (has_timer)
            syscall(SYS_timer_settime, timer, 0,
                    &(struct itimerspec){.it_value = seconds_timespec(timeout)}, NULL);
        result = ptrace(PTRACE_SEIZE, tid, 0L, (long)options) ? errno : 0;
    }
    waiting_seize = NULL;
    if (has_timer)
        syscall(SYS_timer_delete, timer);
    /* The time may have run out just after the seize succeeded. */
    return result == ETIMEDOUT && !ptrace(PTRACE_INTERRUPT, tid, 0L, 0L) ? 0 : result;
}

struct thread_report thread_poll(int tid)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT | OUR_OWN))
        return (struct thread_report){THREAD_GONE, 0, -1};
    /* Consume the stop of an exec. Until then the kernel refuses every request, because the
     * thread's ID may have changed. */
    if (info.si_code == CLD_TRAPPED && info.si_status >> 8 == PTRACE_EVENT_EXEC)
        waitid(P_PID, (id_t)tid, &info, WSTOPPED | WNOHANG | OUR_OWN);
    if (!info.si_pid)
        return (struct thread_report){THREAD_RUNNING, 0, 0};
    if (info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED) {
        int status = -1;
        waitpid(tid, &status, WNOHANG | OUR_OWN);
        return (struct thread_report){THREAD_GONE, 0, status};
    }
    int signal = info.si_status & 0xff, event = info.si_status >> 8;
    if (!event)
        return (struct thread_report){THREAD_SIGNAL, signal, 0};
    if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK)
        return (struct thread_report){THREAD_FORKED, 0, 0};
    if (event == PTRACE_EVENT_EXIT)
        return (struct thread_report){THREAD_EXITING, 0, 0};
    return (struct thread_report){signal == SIGTRAP ? THREAD_TRAP : THREAD_GROUP_STOP, signal, 0};
}

int thread_next_event(bool *is_stop)
{
    siginfo_t info = {0};
    waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | OUR_OWN);
    if (is_stop)
        *is_stop = info.si_pid && info.si_code == CLD_TRAPPED;
    return info.si_pid;
}

struct signal_info thread_signal_info(int tid)
{
    siginfo_t info = {0};
    ptrace(PTRACE_GETSIGINFO, tid, 0L, &info);
    return signal_info_parse((struct bytes){(const uint8_t *)&info, sizeof info});
}

int thread_seize_until_exit(int tid, double timeout)
{
    return thread_seize(tid, PTRACE_O_TRACEEXIT, timeout);
}

void thread_interrupt(int tid)
{
    ptrace(PTRACE_INTERRUPT, tid, 0L, 0L);
}

static long signal_to_pass(struct thread_report report)
{
    return report.event == THREAD_SIGNAL ? report.signal : 0;
}

void thread_resume(int tid, struct thread_report report)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, tid, 0L, &info) ||
        info.si_code == (SIGTRAP | PTRACE_EVENT_EXIT << 8))
        return;
    ptrace(report.event == THREAD_GROUP_STOP ? PTRACE_LISTEN : PTRACE_CONT, tid, 0L,
           signal_to_pass(report));
}

void thread_detach(int tid, struct thread_report report)
{
    ptrace(PTRACE_DETACH, tid, 0L, signal_to_pass(report));
}

void thread_read_registers(struct thread *thread, unsigned machine)
{
    uint64_t registers[MAX_REGISTERS];
    struct iovec place = {registers, sizeof registers};
    if (!ptrace(PTRACE_GETREGSET, thread->tid, (long)NT_PRSTATUS, &place))
        thread_set_registers(thread, machine, (struct bytes){place.iov_base, place.iov_len});
}

void thread_read_all_registers(struct thread *thread, unsigned machine)
{
    uint64_t words[2 * VECTOR_WORDS];
    struct iovec place = {words, sizeof words};
    thread_read_registers(thread, machine);
    if (!ptrace(PTRACE_GETREGSET, thread->tid, (long)NT_FPREGSET, &place))
        thread_set_vectors(thread, machine, (struct bytes){place.iov_base, place.iov_len});
    place.iov_len = sizeof *words;
    if (machine == EM_AARCH64 && !ptrace(PTRACE_GETREGSET, thread->tid, (long)NT_ARM_TLS, &place))
        thread->thread_pointer = words[0];
}

int thread_exit_status(int tid)
{
    unsigned long status = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, 0L, &status);
    return (int)status;
}

static bool is_in_call(int tid, unsigned number)
{
#ifdef __aarch64__
    int call = -1;
    struct iovec place = {&call, sizeof call};
    return !ptrace(PTRACE_GETREGSET, tid, (long)NT_ARM_SYSTEM_CALL, &place) && call == (int)number;
#else
    struct user_regs_struct registers;
    struct iovec place = {&registers, sizeof registers};
    return !ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &place) &&
           registers.orig_rax == number;
#endif
}

bool thread_exits_alone(int tid)
{
    return is_in_call(tid, SYS_exit);
}

bool thread_exits_group(int tid)
{
    return is_in_call(tid, SYS_exit_group);
}

int thread_new_child(int tid)
{
    unsigned long child = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, 0L, &child);
    return (int)child;
}
