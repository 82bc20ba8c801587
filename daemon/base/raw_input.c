#include "daemon/base/raw_input.h"

#include <inttypes.h>

#include "daemon/base/log.h"

void tpcd_note_skipped_pages(const tpcd_stream_totals *totals)
{
    const struct {
        uint64_t count;
        const char *what;
    } skipped[] = {
        {totals->skipped[TPCD_PAGE_IDC], "IDC pages"},
        {totals->skipped[TPCD_PAGE_SAC], "SAC pages"},
        {totals->skipped[TPCD_PAGE_OTHER], "other pages of the TPC"},
        {totals->skipped[TPCD_PAGE_FOREIGN], "pages of other detectors"},
        {totals->other_records, "records without pages"},
    };
    char line[TPCD_ERROR_BYTES];
    size_t length = 0;
    for (size_t i = 0; i < TPCD_LENGTH(skipped); i++)
        if (skipped[i].count > 0)
            length += (size_t)snprintf(line + length, sizeof line - length, "%s%" PRIu64 " %s",
                                       length ? ", " : "", skipped[i].count, skipped[i].what);
    if (length > 0)
        tpcd_log_note("skipped %s", line);
}

void tpcd_warn_of_raw_input(const tpcd_stream_totals *totals)
{
    const uint64_t pages = totals->pages + totals->unreadable;
    if (totals->early)
        tpcd_log_warning("%" PRIu64 " of %" PRIu64 " pages are left out: they come before the "
                         "first orbit",
                         totals->early, pages);
    if (totals->unreadable)
        tpcd_log_warning("%" PRIu64 " of %" PRIu64 " pages are cut short or have no valid header",
                         totals->unreadable, pages);
    if (totals->frames_without_pages)
        tpcd_log_warning("time frames that are left out, having no zero-suppressed page of the "
                         "TPC: %" PRIu64,
                         totals->frames_without_pages);
}
