/* What the user asked of `serve`. The view belongs to the caller and must outlive the server. */
#pragma once

#include "snapshot/snapshot.h"
#include "view/view.h"

struct serve_settings {
    int pid;
    struct capture_options capture;
    const struct view *view; /* for answers in text */
    bool is_like_go; /* shape the answers as Go's runtime does, for scrapers that expect that */
};
