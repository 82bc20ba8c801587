/* The causes under which messages and frames are counted. docs/operations.md explains each. */
#ifndef TPCD_PROTO_FRAMES_ACCOUNTING_H
#define TPCD_PROTO_FRAMES_ACCOUNTING_H

/* clang-format off */
#define TPCD_REFUSALS(X) X(malformed) X(over_limit) X(contradictory) X(repeated) X(late) X(no_memory)
/* Why a frame closed without all its data. `damaged`: it was all there, but not all readable. */
#define TPCD_SHORTFALLS(X) X(damaged) X(timeout) X(open_frames) X(memory) X(silent_sector) X(end_of_input)
#define TPCD_DROPS(X) X(failed) X(shed) X(too_large) X(stopping)

#define TPCD_REFUSAL_ID(name) TPCD_REFUSED_##name,
#define TPCD_SHORTFALL_ID(name) TPCD_SHORT_##name,
#define TPCD_DROP_ID(name) TPCD_DROPPED_##name,
typedef enum { TPCD_REFUSALS(TPCD_REFUSAL_ID) TPCD_REFUSAL_COUNT } tpcd_refusal;
typedef enum { TPCD_SHORTFALLS(TPCD_SHORTFALL_ID) TPCD_SHORTFALL_COUNT } tpcd_shortfall;
typedef enum { TPCD_DROPS(TPCD_DROP_ID) TPCD_DROP_COUNT } tpcd_drop;

/* For a table of a list's names. */
#define TPCD_CAUSE_NAME(name) #name,
/* clang-format on */

#endif
