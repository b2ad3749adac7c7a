"""What every Redis of the tests is started with."""


def redis_options(socket):
    """At a crash, Redis would test its memory by overwriting it piece by piece. If jemalloc's own
    thread wakes up meanwhile, it crashes too, and the core has a piece that is overwritten."""
    return [
        *("--port", 0, "--unixsocket", socket, "--save", ""),
        *("--enable-debug-command", "yes", "--crash-memcheck-enabled", "no"),
    ]
