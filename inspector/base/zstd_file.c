#include "base/zstd_file.h"

#include <errno.h>
#include <zstd.h>

static void compress(struct zstd_file *self, ZSTD_inBuffer in, ZSTD_EndDirective directive)
{
    uint8_t packed[64 << 10];
    for (size_t left = 1; self->state && !self->failure &&
                          (directive == ZSTD_e_end ? left != 0 : in.pos < in.size);) {
        ZSTD_outBuffer out = {packed, sizeof packed, 0};
        left = ZSTD_compressStream2(self->state, &out, &in, directive);
        if (ZSTD_isError(left) || !write_all(self->file.fd, packed, out.pos))
            self->failure = ZSTD_isError(left) ? ENOMEM : errno;
    }
}

void zstd_file_open(struct zstd_file *file, int folder, const char *name)
{
    *file = (struct zstd_file){.file.fd = -1};
    if (folder < 0 || !new_file_open(&file->file, folder, name, 0600) ||
        !(file->state = ZSTD_createCCtx())) {
        file->failure = folder < 0 ? ENOENT : errno;
        return;
    }
    /* Use the fastest level, because a crashed process may linger for as long as this takes. */
    ZSTD_CCtx_setParameter(file->state, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(file->state, ZSTD_c_checksumFlag, 1);
}

void zstd_file_write(struct zstd_file *file, const void *bytes, size_t size)
{
    compress(file, (ZSTD_inBuffer){bytes, size, 0}, ZSTD_e_continue);
}

void zstd_file_close(struct zstd_file *file)
{
    compress(file, (ZSTD_inBuffer){0}, ZSTD_e_end);
    if (file->state && !new_file_commit(&file->file))
        file->failure = errno;
    ZSTD_freeCCtx(file->state);
    file->state = NULL;
    new_file_close(&file->file);
}
