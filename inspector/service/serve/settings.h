#pragma once

#include "snapshot/session.h"
#include "view/view.h"

struct serve_settings {
    int pid;
    struct capture_options capture;
    const struct view *view; /* for answers in text */
    bool is_like_go;
};
