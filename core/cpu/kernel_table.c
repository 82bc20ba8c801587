#include "core/cpu/kernel_table.h"

#include "core/cpu/lookahead.h"

#define ITEM_LOOP(name, args_type)                                                                 \
    static void run_##name(const void *args, uint32_t begin, uint32_t end)                         \
    {                                                                                              \
        const args_type own = *(const args_type *)args; /* no store can alias a copy */            \
        for (uint32_t item = begin; item < end; item++) {                                          \
            tpcd_look_ahead(TPCD_KERNEL_##name, &own, item, end);                                  \
            tpcd_##name(&own, item);                                                               \
        }                                                                                          \
    }

#define LANES_LOOP(name, args_type)                                                                \
    static void run_##name(const void *args, uint32_t begin, uint32_t end)                         \
    {                                                                                              \
        for (uint32_t first = begin; first < end; first += TPCD_LANES) {                           \
            TPCD_EACH_LANE (lane)                                                                  \
                tpcd_look_ahead(TPCD_KERNEL_##name, args, first + (uint32_t)lane, end);            \
            tpcd_##name(args, first, end);                                                         \
        }                                                                                          \
    }

#define RANGE_LOOP(name, args_type)                                                                \
    static void run_##name(const void *args, uint32_t begin, uint32_t end)                         \
    {                                                                                              \
        tpcd_##name(args, begin, end);                                                             \
    }

#define WARP_LOOP(name, args_type)                                                                 \
    static void run_##name(const void *args, uint32_t begin, uint32_t end)                         \
    {                                                                                              \
        const args_type own = *(const args_type *)args;                                            \
        for (uint32_t item = begin; item < end; item++) {                                          \
            tpcd_look_ahead(TPCD_KERNEL_##name, &own, item, end);                                  \
            tpcd_##name(&own, item, (tpcd_team){0, 1});                                            \
        }                                                                                          \
    }

#define BLOCK_LOOP(name, args_type)                                                                \
    static void run_##name(const void *args, uint32_t begin, uint32_t end)                         \
    {                                                                                              \
        tpcd_##name##_shared shared;                                                               \
        for (uint32_t block = begin; block < end; block++)                                         \
            for (int phase = 0; phase < tpcd_##name##_phases; phase++)                             \
                tpcd_##name(args, &shared, (tpcd_block_thread){block, 0, 1}, phase);               \
    }

TPCD_KERNELS(ITEM_LOOP, LANES_LOOP, RANGE_LOOP, WARP_LOOP, BLOCK_LOOP)

#define ITEM_ENTRY(name, args_type) {run_##name, 256, 128},
#define LANES_ENTRY(name, args_type) {run_##name, 16, 128},
#define RANGE_ENTRY(name, args_type) {run_##name, 64, 16},
#define BLOCK_ENTRY(name, args_type) {run_##name, 16, 128},
#define TABLE_FOR(lanes) tpcd_cpu_kernels_##lanes
#define TABLE(lanes) TABLE_FOR(lanes)

const tpcd_cpu_kernel TABLE(TPCD_LANES)[TPCD_KERNEL_COUNT] = {
    TPCD_KERNELS(ITEM_ENTRY, LANES_ENTRY, RANGE_ENTRY, ITEM_ENTRY, BLOCK_ENTRY)};
