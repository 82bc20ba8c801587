#include "daemon/tools/calibrate/references.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/base/spared.h"
#include "daemon/tools/calibrate/map_parameters.h"
#include "proto/config/numbers.h"
#include "proto/config/typed_text.h"

enum { LARGEST_FILE_MIB = 512, COLUMNS = 7, LAST_FRAME = 1 << 24 };

static_assert(sizeof(tpcd_reference) == COLUMNS * sizeof(float), "a record is its columns");

static const tpcd_number_columns columns = {
    COLUMNS,
    {{"frame", 0, LAST_FRAME, .whole = true},
     {"time0", -2 * TPCD_MAX_BINS, 2 * TPCD_MAX_BINS, .hint = "it is in time bins"},
     {"dca", -1000, 1000, .unit = "cm"},
     {"phi", -7, 7, .unit = "rad"},
     {"tgl", -100, 100, .hint = NULL},
     {"qpt", -1000, 1000, .hint = "it is in c/GeV"},
     {"sigma", 0.001F, 10, .unit = "cm"}}};

static int by_frame_and_tgl(const void *left, const void *right)
{
    const tpcd_reference *a = left, *b = right;
    return a->frame != b->frame ? (a->frame > b->frame) - (a->frame < b->frame)
                                : (a->tgl > b->tgl) - (a->tgl < b->tgl);
}

bool tpcd_references_read(tpcd_references *references, const char *path, tpcd_error *error)
{
    char *bytes;
    size_t size;
    if (!tpcd_read_path(path, LARGEST_FILE_MIB, &bytes, &size, error))
        return false;
    tpcd_spare(path, "the file of --reference");
    tpcd_numbers numbers = {0};
    const bool sound =
        tpcd_numbers_read(&numbers, (tpcd_file_image){path, bytes, size}, &columns, error) &&
        tpcd_numbers_check_table(&numbers, &columns, error);
    if (sound && numbers.count > 0) {
        *references = (tpcd_references){(tpcd_reference *)numbers.values, numbers.count / COLUMNS};
        numbers.values = NULL;
        qsort(references->items, references->count, sizeof *references->items, by_frame_and_tgl);
    }
    tpcd_numbers_free(&numbers);
    free(bytes);
    return sound && (references->count > 0 || tpcd_fail(error, "%s lists no track", path));
}

double tpcd_reference_distance(const tpcd_reference *reference, const tpcd_detector *detector,
                               double x, double y)
{
    const double phi = reference->phi, kappa = (double)reference->qpt * detector->curvature_per_qpt;
    const double ahead = x * cos(phi) + y * sin(phi);
    const double left = y * cos(phi) - x * sin(phi) - reference->dca;
    const double power = 2 * left - kappa * (ahead * ahead + left * left);
    return power / (1 + sqrt(fmax(1 - kappa * power, 0)));
}

/* To first order, how far two helices lie apart at the first, the middle and the last row. */
static bool runs_beside(const tpcd_detector *d, const tpcd_reference *a, const tpcd_reference *b)
{
    const double angle = remainder((double)a->phi - b->phi, 2 * M_PI);
    const double curvature = ((double)a->qpt - b->qpt) * d->curvature_per_qpt;
    for (int i = 0; i <= 2; i++) {
        const double x = d->row_x[i * (d->rows - 1) / 2];
        if (fabs(a->dca - b->dca + x * (angle + curvature * x / 2)) > tpcd_map_parameters.match_cm)
            return false;
    }
    return true;
}

const tpcd_reference *tpcd_references_match(const tpcd_references *references,
                                            const tpcd_detector *detector, tpcd_reference track)
{
    const double share = tpcd_map_parameters.match_drift_share;
    const float reach = (float)(share * (1 + fabsf(track.tgl)));
    const tpcd_reference first = {.frame = track.frame, .tgl = track.tgl - reach},
                         last = {.frame = track.frame, .tgl = track.tgl + reach};
    size_t low = 0;
    for (size_t high = references->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (by_frame_and_tgl(&references->items[middle], &first) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    const tpcd_reference *found = NULL;
    for (size_t i = low;
         i < references->count && by_frame_and_tgl(&references->items[i], &last) <= 0; i++) {
        const tpcd_reference *r = &references->items[i];
        if (fabsf(r->time0 - track.time0) > share * detector->drift_bins ||
            !runs_beside(detector, r, &track))
            continue;
        if (found)
            return NULL;
        found = r;
    }
    return found;
}
