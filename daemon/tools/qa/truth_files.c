#include "daemon/tools/qa/truth_files.h"

#include <stdlib.h>

#include "daemon/base/files.h"

static bool read_file(tpcd_truth_files *files, tpcd_truth *truth, tpcd_reader *reader,
                      const char *path, tpcd_error *error)
{
    for (;;) {
        const uint64_t offset = tpcd_reader_offset(reader);
        tpcd_bytes *bytes;
        if (!TPCD_RESERVE(files->held, 1)) /* NOLINT(bugprone-sizeof-expression) */
            return tpcd_fail(error, "out of memory");
        const tpcd_reader_status status = tpcd_reader_next(reader, &bytes, error);
        if (status != TPCD_READER_MESSAGE)
            return status == TPCD_READER_END;
        files->held.items[files->held.count++] = bytes;
        if (!tpcd_truth_add(truth, bytes, error))
            return tpcd_fail_at(error, (tpcd_origin){tpcd_input_name(path), offset});
    }
}

bool tpcd_truth_files_read(tpcd_truth_files *files, tpcd_truth *truth, const tpcd_text_list *paths,
                           tpcd_error *error)
{
    for (size_t i = 0; i < paths->count; i++) {
        files->readers[i] = tpcd_input_open(paths->item[i], error);
        if (!files->readers[i] ||
            !read_file(files, truth, files->readers[i], paths->item[i], error))
            return false;
    }
    if (!truth->lists_particles)
        return tpcd_fail(error, "%s has no `truth_particles`; `tpcd sim --truth` writes them",
                         tpcd_input_name(paths->item[0]));
    return tpcd_truth_finish(truth, error);
}

void tpcd_truth_files_close(tpcd_truth_files *files)
{
    for (size_t i = 0; i < files->held.count; i++)
        files->held.items[i]->release(files->held.items[i]);
    for (size_t i = 0; i < TPCD_LENGTH(files->readers) && files->readers[i]; i++)
        tpcd_reader_close(files->readers[i]);
    free(files->held.items);
}
