#include "service/crash/confine.h"

#include <grp.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/files.h"
#include "service/crash/file_policy.h"
#include "service/crash/system_calls.h"

enum { NOBODY = 65534 };
/* The first byte of a request. */
enum { OPEN_IN_TARGET = 't', OPEN_HERE = 'h', SAY = 's' };

/* The parent's reply to a request to open a file: one byte, with the descriptor attached if the
 * request is granted. */
struct reply {
    struct msghdr header;
    struct iovec part;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void reply_init(struct reply *reply)
{
    *reply = (struct reply){.part = {&reply->byte, 1}};
    reply->header = (struct msghdr){.msg_iov = &reply->part,
                                    .msg_iovlen = 1,
                                    .msg_control = reply->control,
                                    .msg_controllen = sizeof reply->control};
}

static int ask_parent(void *context, const char *path, bool in_target)
{
    const struct confined *self = context;
    AUTO_FREE char *request =
        text_format("%c%.*s", in_target ? OPEN_IN_TARGET : OPEN_HERE, PATH_MAX - 1, path);
    struct reply reply;
    reply_init(&reply);
    int fd = -1;
    if (send(self->socket, request, strlen(request), MSG_NOSIGNAL) > 0 &&
        recvmsg(self->socket, &reply.header, MSG_CMSG_CLOEXEC) > 0 && CMSG_FIRSTHDR(&reply.header))
        memcpy(&fd, CMSG_DATA((struct cmsghdr *)(void *)reply.control), sizeof fd);
    return fd;
}

static void tell_parent(void *context, const char *line)
{
    const struct confined *self = context;
    AUTO_FREE char *request = text_format("%c%.*s", SAY, PATH_MAX - 1, line);
    send(self->socket, request, strlen(request), MSG_NOSIGNAL);
}

/* Handles one request. Returns false once the child has gone. */
static bool answer_child(int socket, int root, const struct events *events)
{
    char request[PATH_MAX + 2] = "";
    if (recv(socket, request, sizeof request - 1, 0) <= 0)
        return false;
    if (request[0] == SAY) {
        events_say(events, "%s", request + 1);
        return true;
    }
    AUTO_CLOSE int fd =
        request[0] == OPEN_IN_TARGET && root < 0
            ? -1
            : open_regular(request[0] == OPEN_IN_TARGET ? root : AT_FDCWD, request + 1);
    struct reply reply;
    reply_init(&reply);
    if (file_may_be_handed_over(fd)) {
        struct cmsghdr *control = (void *)reply.control;
        *control = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(control), &fd, sizeof fd);
    } else {
        reply.header.msg_controllen = 0;
    }
    return sendmsg(socket, &reply.header, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

bool confine_fork(struct confined *child)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
        return false;
    child->pid = fork();
    child->socket = pair[child->pid == 0];
    close(pair[child->pid != 0]);
    if (child->pid < 0)
        close_indirect(&child->socket);
    return child->pid >= 0;
}

void confine_self(struct confined *self, struct locate_options *options, struct events *events)
{
    /* Enter an empty network namespace. Failure is harmless, because the filter allows no socket
     * either. */
    unshare(CLONE_NEWNET);
    unsetenv("DEBUGINFOD_URLS");
    bool was_root = !geteuid();
    if (was_root && (setgroups(0, NULL) || setresgid(NOBODY, NOBODY, NOBODY) ||
                     setresuid(NOBODY, NOBODY, NOBODY)))
        _exit(CONFINE_FAILED);
    /* The child must not be dumpable: a crash here must not start the handler again, and other
     * processes of the user nobody must not read its memory. */
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) || prctl(PR_SET_DUMPABLE, 0L))
        _exit(CONFINE_FAILED);
    setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1});
    prctl(PR_SET_PDEATHSIG, (long)SIGKILL);
    if (!system_calls_restrict())
        _exit(CONFINE_FAILED);
    *events = (struct events){.say = tell_parent, .context = self};
    options->open_for_us = ask_parent;
    options->context = self;
}

int confine_serve(struct confined *child, int root, double timeout, const struct events *events)
{
    double deadline = clock_seconds() + timeout;
    struct pollfd request = {child->socket, POLLIN, 0};
    while (clock_seconds() < deadline &&
           (poll(&request, 1, 100) <= 0 || answer_child(child->socket, root, events)))
        continue;
    close_indirect(&child->socket);
    int status = 0;
    while (!waitpid(child->pid, &status, WNOHANG)) {
        if (clock_seconds() >= deadline)
            kill(child->pid, SIGKILL);
        sleep_seconds(1e-3);
    }
    return status;
}
