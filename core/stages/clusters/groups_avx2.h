/* The frame's input, cut into *groups* of a few sectors and those into chunks. Threads fill one
 * group's chunks while they cluster the rows of the group before, so that the digits come from main
 * memory while the cores have other work. */
#ifndef TPCD_CORE_STAGES_CLUSTERS_GROUPS_AVX2_H
#define TPCD_CORE_STAGES_CLUSTERS_GROUPS_AVX2_H

#include <pthread.h>

#include "core/stages/clusters/chunk_avx2.h"
#include "core/stages/clusters/clusters.h"
#include "core/stages/clusters/fetches_avx2.h"

typedef struct {
    const tpcd_piece *piece;
    size_t first, bytes; /* within the piece */
    bool filled;
} tpcd_chunk_source;

typedef struct {
    uint32_t first_sector, end_sector;
    size_t count, bytes; /* of its chunks, and of their input */
    tpcd_chunk_source *sources;
    tpcd_chunk *chunks;
    uint32_t claimed; /* chunks that some thread has set out to fill */
} tpcd_sector_group;

typedef struct {
    tpcd_work *work;
    tpcd_page_decoder *decoder;
    pthread_mutex_t *lock; /* for all that a task does to those two */
    uint32_t first_orbit;
    size_t first_chunk[TPCD_MAX_SECTORS + 1];
    tpcd_chunk_source *sources;
    tpcd_sector_group groups[TPCD_MAX_SECTORS + 1]; /* and an empty one after the last */
    size_t group_count;
    uint32_t *memory[2]; /* for the even groups' chunks, and for the odd */
} tpcd_grouped_input;

/* One thread's. */
typedef struct {
    tpcd_chunk_memory memory;
    tpcd_digit decoded[TPCD_CHUNK_MAX_DIGITS + TPCD_PAGE_SPARE_DIGITS];
    uint64_t beyond_rows; /* digits that it has dropped */
    size_t claim;         /* the chunk that it fills next, if `fetched` is not 0 */
    size_t fetched;       /* bytes of that chunk's input */
} tpcd_chunk_filler;

/* Completes an input that has its first three fields. Takes memory from the scratch arena. */
void tpcd_plan_groups_avx2(tpcd_grouped_input *in, int threads);

/* Gives a group's chunks the memory of the last group but one. */
void tpcd_open_group_avx2(tpcd_grouped_input *in, size_t group);

/* Does nothing to a chunk that is filled. */
void tpcd_fill_chunk_avx2(const tpcd_grouped_input *in, tpcd_sector_group *group, size_t index,
                          tpcd_chunk_filler *filler);

/* Lists the next `bytes` of the group's input, and fills a chunk whose input earlier lists have
 * fetched. Any number of threads may call it at once, each with its filler. */
void tpcd_read_ahead_avx2(const tpcd_grouped_input *in, tpcd_sector_group *group, size_t bytes,
                          tpcd_chunk_filler *filler, tpcd_fetch_list *list);

#endif
