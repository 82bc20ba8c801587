#include "daemon/base/result_files.h"

bool tpcd_result_files_open(tpcd_result_files *files, tpcd_paths paths, const tpcd_config *fallback,
                            tpcd_error *error)
{
    *files =
        (tpcd_result_files){tpcd_inputs_open(paths, NULL, error), .results.fallback = fallback};
    return files->messages != NULL;
}

void tpcd_result_files_close(tpcd_result_files *files)
{
    tpcd_warn_of_damaged_blocks(files->damaged_blocks, files->lost_clusters);
    tpcd_results_reader_free(&files->results);
    tpcd_reader_close(files->messages);
}

tpcd_reader_status tpcd_result_files_next(tpcd_result_files *files, tpcd_event *event,
                                          tpcd_error *error)
{
    memset(event, 0, sizeof *event);
    for (bool complete = false; !complete;) {
        tpcd_bytes *bytes;
        tpcd_error cause;
        const tpcd_reader_status status = tpcd_reader_next(files->messages, &bytes, &cause);
        const tpcd_origin origin = {tpcd_input_name(tpcd_reader_path(files->messages)),
                                    tpcd_reader_last_offset(files->messages)};
        if (status == TPCD_READER_FAILED)
            tpcd_fail(error, "%s: %s", origin.name, cause.text);
        if (status != TPCD_READER_MESSAGE)
            return status;
        if (!tpcd_results_reader_add(&files->results, bytes, origin, event, &complete, error))
            return TPCD_READER_FAILED;
    }
    files->damaged_blocks += event->damaged_blocks;
    files->lost_clusters += event->lost_clusters;
    return TPCD_READER_MESSAGE;
}
