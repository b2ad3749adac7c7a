#include "service/store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/codecs.h"
#include "format/format.h"
#include "format/pprof.h"

enum { MOST_PROFILE_BYTES = 1 << 30 };

int store_open_folder(const char *path, mode_t mode, const struct events *events)
{
    AUTO_FREE char *partial = text_format("%s/", path);
    for (char *slash = partial; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(partial, mode);
    }
    int cause = errno, folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0 && !faccessat(folder, ".", W_OK, AT_EACCESS))
        return folder;
    events_say(events, "cannot write into %s: %s; give -d a folder that is writable", path,
               strerror(errno == ENOENT ? cause : errno));
    close_indirect(&folder);
    return -1;
}

bool store_write(int fd, const struct profile *profile)
{
    FILE *stream = fdopen(dup(fd), "w");
    if (!stream)
        return false;
    pprof_write(&(struct report){.profile = profile}, stream);
    bool failed = ferror(stream);
    return !fclose(stream) && !failed;
}

bool store_profile(int folder, const char *name, mode_t mode, const struct profile *profile)
{
    CLEANUP(new_file_close) struct new_file file;
    return new_file_open(&file, folder, name, mode) && store_write(file.fd, profile) &&
           new_file_commit(&file);
}

void store_keep_older(int folder, const char *name, const char *ending)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode))
        return;
    for (long long stamp = status.st_mtime;; stamp++) {
        AUTO_FREE char *older =
            text_format("%.*s-%lld%s", (int)(strlen(name) - strlen(ending)), name, stamp, ending);
        if (faccessat(folder, older, F_OK, AT_SYMLINK_NOFOLLOW)) {
            renameat(folder, name, folder, older);
            return;
        }
    }
}

bool store_decode(struct bytes packed, struct profile *profile)
{
    AUTO_VEC byte_vec plain = {0};
    codec_unpack(packed, MOST_PROFILE_BYTES, &plain);
    return pprof_read((struct bytes){plain.at, plain.len}, profile, &(struct error){0});
}

bool store_load(int folder, const char *name, struct profile *profile)
{
    AUTO_CLOSE int fd = open_regular(folder, name);
    off_t end = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    size_t size = end > 0 && end < MOST_PROFILE_BYTES ? (size_t)end : 0;
    AUTO_FREE uint8_t *packed = alloc_zeroed(size, 1);
    return store_decode((struct bytes){packed, read_all_at(fd, packed, size, 0) ? size : 0},
                        profile);
}
