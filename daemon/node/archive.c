#include "daemon/node/archive.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/frames/frame_names.h"

const char *const tpcd_record_kind_names[TPCD_RECORD_KINDS] = {"input", "results"};

static const double MIB = 1 << 20;
static const mode_t FILE_MODE = 0666, FOLDER_MODE = 0777;

typedef struct {
    char text[PATH_MAX];
} file_path;

typedef struct {
    tpcd_record_kind kind;
    uint64_t number; /* 0 for no file */
} file_id;

typedef struct tpcd_found_file {
    file_id id;
    uint64_t bytes;
} found_file;

static file_path path_of(const tpcd_archive *archive, file_id id)
{
    file_path path;
    snprintf(path.text, sizeof path.text, "%s/%s-%08" PRIu64 ".tpc", archive->folder.text,
             tpcd_record_kind_names[id.kind], id.number);
    return path;
}

/* Only a name spelt exactly as the archive spells it is the archive's to count and delete. */
static file_id identify(const tpcd_archive *archive, const char *name)
{
    const char *digits = name + strcspn(name, "0123456789");
    file_id id = {0};
    if (tpcd_take_whole_number(&digits, INT64_MAX, &id.number))
        for (; id.kind < TPCD_RECORD_KINDS; id.kind++)
            if (strcmp(path_of(archive, id).text + strlen(archive->folder.text) + 1, name) == 0)
                return id;
    return (file_id){0};
}

/* Takes stock from the folder itself, since people move files away. With `lists`, all files go to
 * `oldest`, in no order. */
static bool survey(tpcd_archive *archive, bool lists, tpcd_error *error)
{
    DIR *folder = mkdir(archive->folder.text, FOLDER_MODE) == 0 || errno == EEXIST
                      ? opendir(archive->folder.text)
                      : NULL;
    if (!folder)
        return tpcd_fail(error, "cannot record in %s: %s", archive->folder.text, strerror(errno));
    archive->total_bytes = archive->oldest.count = 0;
    bool listed = true;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const file_id id = identify(archive, entry->d_name);
        archive->last_number = TPCD_MAX(archive->last_number, id.number);
        struct stat status;
        if (id.number == 0 ||
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        archive->total_bytes += (uint64_t)status.st_size;
        listed = listed && (!lists || TPCD_RESERVE(archive->oldest, 1));
        if (lists && listed)
            archive->oldest.items[archive->oldest.count++] =
                (found_file){id, (uint64_t)status.st_size};
    }
    closedir(folder);
    return listed || TPCD_FAIL_NO_MEMORY(error, "the list of recorded files");
}

bool tpcd_archive_open(tpcd_archive *archive, const tpcd_node_settings *settings, tpcd_error *error)
{
    *archive = (tpcd_archive){.folder = settings->record_folder,
                              .file_bytes = (uint64_t)(settings->record_file_mib * MIB),
                              .total_limit = (uint64_t)(settings->record_total_mib * MIB),
                              .file = {{.descriptor = -1}, {.descriptor = -1}}};
    /* Or making room would delete most of the recording at once. */
    enum { LEAST_FILES = 4 };
    if (archive->total_limit > 0)
        archive->file_bytes = TPCD_MIN(archive->file_bytes, archive->total_limit / LEAST_FILES);
    return survey(archive, false, error) &&
           (access(archive->folder.text, W_OK) == 0 ||
            tpcd_fail(error, "cannot record in %s: %s", archive->folder.text, strerror(errno)));
}

static void end_file(tpcd_archive *archive, tpcd_record_kind kind)
{
    tpcd_archive_file *file = &archive->file[kind];
    if (file->descriptor < 0)
        return;
    close(file->descriptor);
    if (file->bytes == 0)
        unlink(path_of(archive, (file_id){kind, file->number}).text);
    *file = (tpcd_archive_file){.descriptor = -1};
}

void tpcd_archive_close(tpcd_archive *archive)
{
    for (tpcd_record_kind kind = 0; kind < TPCD_RECORD_KINDS; kind++)
        end_file(archive, kind);
    free(archive->oldest.items);
}

static int newest_first(const void *left, const void *right)
{
    const uint64_t a = ((const found_file *)left)->id.number,
                   b = ((const found_file *)right)->id.number;
    return (a < b) - (a > b);
}

static bool delete_file(tpcd_archive *archive, found_file file, tpcd_error *error)
{
    if (archive->file[file.id.kind].number == file.id.number)
        end_file(archive, file.id.kind);
    const file_path path = path_of(archive, file.id);
    if (unlink(path.text) != 0 && errno != ENOENT)
        return tpcd_fail(error, "cannot delete %s: %s", path.text, strerror(errno));
    archive->total_bytes -= file.bytes;
    archive->files_deleted++;
    return true;
}

static bool is_as_found(const tpcd_archive *archive, found_file file)
{
    struct stat status;
    return lstat(path_of(archive, file.id).text, &status) == 0 &&
           (uint64_t)status.st_size == file.bytes;
}

/* Keeps a share of the files that remain for later calls, so that the cost of listing them does not
 * grow for each one deleted. No more than that share goes early if newer files are moved away. */
static bool survey_and_delete(tpcd_archive *archive, uint64_t allowed, tpcd_error *error)
{
    enum { FILES_FOR_EACH_KEPT = 1000 };
    bool good = survey(archive, true, error);
    found_file *files = archive->oldest.items;
    size_t count = good ? archive->oldest.count : 0;
    if (count > 0)
        qsort(files, count, sizeof *files, newest_first);
    while (good && count > 0 && archive->total_bytes > allowed)
        good = delete_file(archive, files[--count], error);
    const size_t kept = good ? count / FILES_FOR_EACH_KEPT : 0;
    if (kept > 0)
        memmove(files, files + count - kept, kept * sizeof *files);
    archive->oldest.count = kept;
    return good;
}

static bool make_room(tpcd_archive *archive, uint64_t bytes, tpcd_error *error)
{
    const uint64_t limit = archive->total_limit;
    if (limit == 0)
        return true;
    if (bytes > limit)
        return tpcd_fail(error, "a frame of %" PRIu64 " bytes is over record.total_size", bytes);
    while (archive->total_bytes + bytes > limit) {
        const found_file *next =
            archive->oldest.count > 0 ? &archive->oldest.items[--archive->oldest.count] : NULL;
        if (!next || !is_as_found(archive, *next) || !delete_file(archive, *next, error))
            return survey_and_delete(archive, limit - bytes, error);
    }
    return true;
}

static bool create_file(tpcd_archive *archive, tpcd_record_kind kind, tpcd_error *error)
{
    const file_id id = {kind, archive->last_number + 1};
    const file_path path = path_of(archive, id);
    const int descriptor = open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
    if (descriptor < 0)
        return tpcd_fail(error, "cannot write %s: %s", path.text, strerror(errno));
    archive->file[kind] = (tpcd_archive_file){descriptor, id.number, 0};
    return true;
}

/* A survey mends a folder that has gone, and a name that has been taken. */
static bool begin_file(tpcd_archive *archive, tpcd_record_kind kind, tpcd_error *error)
{
    return create_file(archive, kind, error) ||
           (survey(archive, false, error) && create_file(archive, kind, error));
}

static bool was_deleted(const tpcd_archive_file *file)
{
    struct stat status;
    return fstat(file->descriptor, &status) != 0 || status.st_nlink == 0;
}

static bool write_all(int descriptor, const tpcd_bytes *message, uint64_t offset)
{
    for (size_t done = 0; done < message->size;) {
        const ssize_t step =
            pwrite(descriptor, message->data + done, message->size - done, (off_t)(offset + done));
        if (step < 0 && errno != EINTR)
            return false;
        done += (size_t)TPCD_MAX(step, 0);
    }
    return true;
}

bool tpcd_archive_write(tpcd_archive *archive, tpcd_record_kind kind, tpcd_bytes *const *messages,
                        size_t count, tpcd_error *error)
{
    tpcd_archive_file *file = &archive->file[kind];
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += messages[i]->size;
    if (file->descriptor >= 0 && (file->bytes + bytes > archive->file_bytes || was_deleted(file)))
        end_file(archive, kind);
    if (!make_room(archive, bytes, error) ||
        (file->descriptor < 0 && !begin_file(archive, kind, error)))
        return false;

    uint64_t end = file->bytes;
    for (size_t i = 0; i < count; end += messages[i++]->size)
        if (!write_all(file->descriptor, messages[i], end)) {
            tpcd_fail(error, "cannot write %s: %s",
                      path_of(archive, (file_id){kind, file->number}).text, strerror(errno));
            (void)!ftruncate(file->descriptor, (off_t)file->bytes);
            end_file(archive, kind);
            return false;
        }
    file->bytes = end;
    archive->total_bytes += bytes;
    archive->last_number = TPCD_MAX(archive->last_number, file->number);
    return true;
}
