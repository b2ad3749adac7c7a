#include "runtime/script_frames.h"

#include "runtime/runtimes.h"

struct script_frames script_frames_open(struct image image, note_vec *notes)
{
    struct script_frames self = {.rules = runtimes_detect(NULL).objects};
    self.reader =
        self.rules->open(&(struct object_source){.image = image, .cached = image.memory}, notes);
    if (self.reader)
        self.rules->list_frames(self.reader, &self.frames);
    return self;
}

void script_frames_close(struct script_frames *self)
{
    vec_free(&self->frames.list);
    if (self->reader)
        self->rules->close(self->reader);
}
