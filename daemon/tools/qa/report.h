/* Gathers the values behind each figure, overall and in the bins of its axes. */
#ifndef TPCD_DAEMON_TOOLS_QA_REPORT_H
#define TPCD_DAEMON_TOOLS_QA_REPORT_H

#include "core/base/array.h"
#include "daemon/tools/qa/figures.h"

enum { TPCD_QA_MAX_BINS = 16, TPCD_QA_MAX_UNMATCHED = 10000 };

typedef TPCD_ARRAY(float) tpcd_floats;

typedef struct {
    double sum, squares;
    uint64_t count;
    tpcd_floats values; /* only where the reduction needs their order */
} tpcd_tally;

typedef struct {
    const char *name, *meaning;
    tpcd_qa_reduction reduction;
    int axes;
} tpcd_figure_kind;

typedef struct {
    const char *name, *label;
    int bins;
    double edge[TPCD_QA_MAX_BINS + 1];
} tpcd_axis_kind;

typedef struct {
    const char *label;
    int bins;
    double from, to;
    bool logarithmic;
} tpcd_scale;

typedef struct {
    const char *name;
    tpcd_scale x, y;
} tpcd_histogram_kind;

extern const tpcd_figure_kind tpcd_figure_kinds[TPCD_FIGURE_COUNT];
extern const tpcd_axis_kind tpcd_axis_kinds[TPCD_QA_AXES];
extern const tpcd_histogram_kind tpcd_histogram_kinds[TPCD_HISTOGRAM_COUNT];

/* A value's place on each axis; NaN is on none of an axis's bins. */
typedef struct {
    double on[TPCD_QA_AXES];
} tpcd_place;

typedef struct {
    bool other, piece;
    uint64_t run, frame, track, clusters;
    double pt, eta, phi;
} tpcd_unmatched;

/* A zeroed one is empty. */
typedef struct {
    tpcd_tally all[TPCD_FIGURE_COUNT];
    tpcd_tally by[TPCD_FIGURE_COUNT][TPCD_QA_AXES][TPCD_QA_MAX_BINS];
    uint64_t *histogram[TPCD_HISTOGRAM_COUNT]; /* by y and x; NULL until it has an entry */
    uint64_t outside[TPCD_HISTOGRAM_COUNT];
    TPCD_ARRAY(tpcd_unmatched) unmatched;
    bool short_of_memory;
} tpcd_report;

/* Each ignores a value that is not finite. `place` may be NULL. */
void tpcd_report_add(tpcd_report *report, tpcd_figure figure, double value,
                     const tpcd_place *place);
/* For a plot that goes beyond its figure's range: `overall` says whether the figure takes it. */
void tpcd_report_plot(tpcd_report *report, tpcd_figure figure, double value,
                      const tpcd_place *place, bool overall);
void tpcd_report_fill(tpcd_report *report, tpcd_histogram histogram, double x, double y);
void tpcd_report_keep(tpcd_report *report, tpcd_floats *values, double value);
void tpcd_report_free(tpcd_report *report);

/* NaN if there are too few values. May reorder them. */
double tpcd_tally_value(const tpcd_tally *tally, tpcd_qa_reduction reduction);
typedef struct {
    double low, high;
} tpcd_interval;

/* Holds the true value with a probability of 68%. NaN if that cannot be told. */
tpcd_interval tpcd_tally_interval(const tpcd_tally *tally, tpcd_qa_reduction reduction);
/* Sorts the values, and interpolates between them. NaN if there are none. */
double tpcd_quantile(const tpcd_floats *values, double share);

#endif
