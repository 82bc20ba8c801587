/* The numbers that tracking is tuned by. docs/method.md explains them in context. */
#ifndef TPCD_CORE_TRACK_CUTS_H
#define TPCD_CORE_TRACK_CUTS_H

/* Merging */
#define TPCD_MERGE_MAX_GAP_CM 80.0F
#define TPCD_MERGE_MAX_OVERLAP_CM 40.0F
#define TPCD_MERGE_MAX_CROSSING_GAP_CM 20.0F
#define TPCD_MERGE_MAX_CANDIDATES 4096U /* in one sector, which bounds the time */
#define TPCD_MERGE_CROSSING_CHI2 3.0F   /* for what z cannot tell across the electrode */
#define TPCD_MERGE_CHI2_PER_CM 0.2F     /* of the gap, in choosing between partners */
#define TPCD_MERGE_INFLATION 2.0F
#define TPCD_MERGE_MAX_VARIANCE_CM2 2.0F

/* Loopers */
#define TPCD_LOOP_MAX_TURNS 1.6F       /* that may be missing between two legs */
#define TPCD_LOOP_MAX_CANDIDATES 1024U /* in one cell of centres, which bounds the time */
/* Costs are -2 ln of odds against a match by chance. */
#define TPCD_LOOP_MAX_COST (-7.0F)
#define TPCD_LOOP_CROSSING_COST 9.0F
#define TPCD_LOOP_MISSED_TURN_COST 8.0F
#define TPCD_LOOP_WALL_CM_OF_GAS_PER_X0 40000.0F /* for the same energy loss */

#endif
