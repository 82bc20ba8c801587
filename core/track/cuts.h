/* The numbers that tracking is tuned by. docs/method.md explains them in context. */
#ifndef TPCD_CORE_TRACK_CUTS_H
#define TPCD_CORE_TRACK_CUTS_H

/* Loopers */
#define TPCD_LOOP_MAX_TURNS 1.6F       /* that may be missing between two legs */
#define TPCD_LOOP_MAX_CANDIDATES 1024U /* in one cell of centres, which bounds the time */
/* Costs are -2 ln of odds against a match by chance. */
#define TPCD_LOOP_MAX_COST (-7.0F)
#define TPCD_LOOP_CROSSING_COST 9.0F
#define TPCD_LOOP_MISSED_TURN_COST 8.0F
#define TPCD_LOOP_WALL_CM_OF_GAS_PER_X0 40000.0F /* for the same energy loss */

#endif
