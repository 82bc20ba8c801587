/* Files of results, frame by frame. */
#ifndef TPCD_DAEMON_BASE_RESULT_FILES_H
#define TPCD_DAEMON_BASE_RESULT_FILES_H

#include "daemon/base/files.h"
#include "proto/frames/results_reader.h"

/* Start with zeros. */
typedef struct {
    tpcd_reader *messages;
    tpcd_results_reader results;
    uint64_t damaged_blocks, lost_clusters; /* of `packed`; closing warns of them */
} tpcd_result_files;

/* Both are borrowed. `fallback` is the detector of results that have no `conditions`. */
bool tpcd_result_files_open(tpcd_result_files *files, tpcd_paths paths, const tpcd_config *fallback,
                            tpcd_error *error);
void tpcd_result_files_close(tpcd_result_files *files);

/* The caller frees the event, also after a failure. */
tpcd_reader_status tpcd_result_files_next(tpcd_result_files *files, tpcd_event *event,
                                          tpcd_error *error);

#endif
