/* The files of a recording: input-N.tpc and results-N.tpc in one folder, where N rises through
 * both and through restarts. They rotate between frames. One thread uses an archive. */
#ifndef TPCD_DAEMON_NODE_ARCHIVE_H
#define TPCD_DAEMON_NODE_ARCHIVE_H

#include "core/base/array.h"
#include "proto/config/node_keys.h"
#include "proto/wire/message.h"

typedef enum { TPCD_RECORD_INPUT, TPCD_RECORD_RESULTS, TPCD_RECORD_KINDS } tpcd_record_kind;

extern const char *const tpcd_record_kind_names[TPCD_RECORD_KINDS];

typedef struct {
    int descriptor; /* -1 between files */
    uint64_t number, bytes;
} tpcd_archive_file;

typedef struct {
    tpcd_key_path folder;
    uint64_t file_bytes, total_limit; /* a limit of 0 is none */
    tpcd_archive_file file[TPCD_RECORD_KINDS];
    uint64_t total_bytes, last_number, files_deleted;
    TPCD_ARRAY(struct tpcd_found_file)
    oldest; /* the next to be deleted, and the first at the end */
} tpcd_archive;

/* Makes the folder if need be. Close the archive only if this succeeds. */
bool tpcd_archive_open(tpcd_archive *archive, const tpcd_node_settings *settings,
                       tpcd_error *error);
void tpcd_archive_close(tpcd_archive *archive);

/* Appends one frame's messages, or else none of them. The next call tries afresh. */
bool tpcd_archive_write(tpcd_archive *archive, tpcd_record_kind kind, tpcd_bytes *const *messages,
                        size_t count, tpcd_error *error);

#endif
