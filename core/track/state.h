/* A track's state on a plane of constant x in a sector's frame: tpcd_state stores one, and
 * tpcd_track holds one in each lane.
 *
 * y and z are in cm, snp is the sine of the direction's azimuth, tgl the tangent of the dip angle,
 * and qpt is q/pT in c/GeV. (y, snp, qpt) and (z, tgl) are independent blocks.
 *
 * Without a trigger the true z is unknown, so z = 0 is the place whose signal arrives at `time`, in
 * bins. This also keeps the floats small, however late in the frame the track lies. */
#ifndef TPCD_CORE_TRACK_STATE_H
#define TPCD_CORE_TRACK_STATE_H

#include "core/base/lanes.h"
#include "core/model/detector.h"
#include "core/track/parameters.h"

/* cAB is the covariance of A and B, with s for snp, t for tgl and q for qpt. */
#define TPCD_COVARIANCES(X) X(cyy) X(cys) X(css) X(cyq) X(csq) X(cqq) X(czz) X(czt) X(ctt)
#define TPCD_STATE_FLOATS(X) X(x) X(y) X(z) X(snp) X(tgl) X(qpt) X(time) TPCD_COVARIANCES(X)

typedef struct {
#define TPCD_FIELD(name) float name;
    TPCD_STATE_FLOATS(TPCD_FIELD)
#undef TPCD_FIELD
    int32_t sector;
} tpcd_state;

typedef struct {
#define TPCD_FIELD(name) vf name;
    TPCD_STATE_FLOATS(TPCD_FIELD)
#undef TPCD_FIELD
    vi sector;
} tpcd_track;

enum { TPCD_INNER, TPCD_OUTER, TPCD_ENDS };

TPCD_FN void tpcd_load_lane(tpcd_track *to, int lane, const tpcd_state *from)
{
    (void)lane;
#define TPCD_LOAD(name) TPCD_LANE(to->name, lane) = from->name;
    TPCD_STATE_FLOATS(TPCD_LOAD)
    TPCD_LOAD(sector)
#undef TPCD_LOAD
}

/* An idle lane steps by 0, which may turn -0 into 0, so no -0 is stored. NaN is stored as 0 too,
 * since its bits differ between machines; the caller has judged the state before. */
TPCD_INLINE float tpcd_canonical(float value)
{
    return value < 0 || value > 0 ? value : 0;
}

TPCD_FN void tpcd_store_lane(tpcd_state *to, const tpcd_track *from, int lane)
{
    (void)lane;
#define TPCD_STORE(name) to->name = tpcd_canonical(TPCD_LANE(from->name, lane));
    TPCD_STATE_FLOATS(TPCD_STORE)
#undef TPCD_STORE
    to->sector = TPCD_LANE(from->sector, lane);
}

TPCD_INLINE void tpcd_copy_where(vm mask, tpcd_track *to, const tpcd_track *from)
{
#define TPCD_COPY(name) to->name = vf_select(mask, from->name, to->name);
    TPCD_STATE_FLOATS(TPCD_COPY)
#undef TPCD_COPY
    to->sector = vi_select(mask, from->sector, to->sector);
}

/* Scales the covariance up, so that a new pass can use the same clusters again. */
TPCD_INLINE void tpcd_inflate(tpcd_track *t, vf factor)
{
#define TPCD_SCALE(name) t->name = t->name * factor;
    TPCD_COVARIANCES(TPCD_SCALE)
#undef TPCD_SCALE
}

/* 1 on side A and -1 on side C. */
TPCD_INLINE float tpcd_side_of(const tpcd_detector *d, int sector)
{
    return sector < d->config.sectors_per_side ? 1 : -1;
}

/* The same in lanes. */
TPCD_INLINE vf tpcd_side_sign(const tpcd_detector *d, vi sector)
{
    return vf_select(vi_lt(sector, vi_all(d->config.sectors_per_side)), vf_all(1), vf_all(-1));
}

/* When the signal from the state's place arrives. */
TPCD_INLINE float tpcd_state_arrival(const tpcd_detector *d, const tpcd_state *s)
{
    return s->time - tpcd_side_of(d, s->sector) * s->z / d->cm_per_bin;
}

#endif
