/* Lines on the standard error. Any thread may call these. */
#ifndef TPCD_DAEMON_BASE_LOG_H
#define TPCD_DAEMON_BASE_LOG_H

#include <stdio.h>

#include "core/base/clock.h"
#include "core/base/error.h"

enum { TPCD_EXIT_OK, TPCD_EXIT_FAILED, TPCD_EXIT_USAGE };

typedef enum { TPCD_LOG_AUTO, TPCD_LOG_TEXT, TPCD_LOG_JOURNAL, TPCD_LOG_JSON } tpcd_log_format;

/* For a service, before its threads start: sets the format, and limits the rate of each kind of
 * line. TPCD_LOG_AUTO is the journal's where the standard error leads there, and else text. */
void tpcd_log_as_service(tpcd_log_format format);
uint64_t tpcd_log_suppressed(void);

/* Each writes one line, whatever bytes a file name or a sender put into it. */
void tpcd_log_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
void tpcd_log_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Returns TPCD_EXIT_FAILED. */
int tpcd_log_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A line that the next one overwrites, for terminals. "" clears it. */
void tpcd_log_progress(const char *text);

/* The exit status of a command whose result is on the standard output. */
int tpcd_finish_stdout(void);

#endif
