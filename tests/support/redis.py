"""The options of a Redis whose core is to be read."""


def redis_options(socket):
    """At a crash, Redis would test its memory by overwriting it piece by piece. If jemalloc's own
    thread wakes up meanwhile, it may crash too, and leave a piece that is overwritten."""
    return [
        *("--port", 0, "--unixsocket", socket, "--save", ""),
        *("--enable-debug-command", "yes", "--crash-memcheck-enabled", "no"),
    ]
