/* A run's truth, with the files and messages that it borrows from. */
#ifndef TPCD_DAEMON_TOOLS_QA_TRUTH_FILES_H
#define TPCD_DAEMON_TOOLS_QA_TRUTH_FILES_H

#include "daemon/base/options.h"
#include "proto/readout/reader.h"
#include "proto/truth/truth.h"

typedef struct {
    TPCD_ARRAY(tpcd_bytes *) held;
    tpcd_reader *readers[TPCD_MAX_REPEATS];
} tpcd_truth_files;

/* Both start zeroed, and are freed also after a failure. */
bool tpcd_truth_files_read(tpcd_truth_files *files, tpcd_truth *truth, const tpcd_text_list *paths,
                           tpcd_error *error);
void tpcd_truth_files_close(tpcd_truth_files *files);

#endif
