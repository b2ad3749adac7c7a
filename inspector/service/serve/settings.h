#pragma once

#include "analysis/view.h"
#include "capture/session.h"

struct serve_settings {
    int pid;
    struct capture_options capture;
    const struct view *view; /* for answers in text */
    bool is_like_go;
};
