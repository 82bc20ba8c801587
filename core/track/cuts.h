/* The numbers that tracking is tuned by. docs/method.md explains them in context. */
#ifndef TPCD_CORE_TRACK_CUTS_H
#define TPCD_CORE_TRACK_CUTS_H

/* Seeds */
#define TPCD_SEED_SLOPE_TOLERANCE 0.9F /* added in quadrature, in row pitches per unit of slope */
#define TPCD_SEED_MAX_TAKEN 1.0F       /* of its hits that a tracklet holds already */

/* Following. The score is a likelihood ratio of sorts: a track ends where it was highest. */
#define TPCD_FOLLOW_MASS_GEV 0.4F /* between a pion's and a proton's */
#define TPCD_FOLLOW_LOSS_DOUBT 1.0F
#define TPCD_FOLLOW_MAX_SNP 0.98F
#define TPCD_FOLLOW_TYPICAL_VARIANCE_CM2 0.015F
#define TPCD_FOLLOW_WINDOW_SIGMAS 4.0F
#define TPCD_FOLLOW_MAX_WINDOW_CM 2.0F
#define TPCD_SCORE_HIT 2.0F
#define TPCD_SCORE_PER_CHI2 0.15F
#define TPCD_SCORE_PER_AREA 6.0F /* for each cm² of σy σz: chance hits grow with it */
#define TPCD_SCORE_MISS 1.0F
#define TPCD_SCORE_BLIND_MISS 0.1F     /* where the track is off the pads */
#define TPCD_SCORE_GIVE_UP 10.0F       /* below the best */
#define TPCD_TRACKLET_FIRST_ROWS 24.0F /* followed inward before turning round */
#define TPCD_TRACKLET_TURN_INFLATION 8.0F
#define TPCD_TRACKLET_LEAST_SCORE 9.0F
#define TPCD_EXTENSION_INFLATION 1.5F
#define TPCD_EXTENSION_LEAST_SCORE 3.0F

/* Selection */
#define TPCD_SELECT_LEAST_OWNED 10.0F
#define TPCD_SELECT_MAX_FOREIGN 0.3F /* of a segment's hits */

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
