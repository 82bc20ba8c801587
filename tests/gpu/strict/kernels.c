#include "core/pipeline/kernels.h"

#include "tests/gpu/strict/strict.h"

/* Padding could pass for a part of a host address. Without the builtin that is merely rare. */
#if __has_builtin(__builtin_clear_padding)
#define CLEAR_PADDING(object) __builtin_clear_padding(object)
#else
#define CLEAR_PADDING(object) (void)(object)
#endif

#define PADDING(name, args_type)                                                                   \
    static void clear_##name(void *args)                                                           \
    {                                                                                              \
        CLEAR_PADDING((args_type *)args);                                                          \
    }

#define ITEM_BODY(name, args_type)                                                                 \
    static void run_##name(const void *args, uint32_t item, uint32_t count)                        \
    {                                                                                              \
        (void)count;                                                                               \
        tpcd_##name(args, item);                                                                   \
    }

#define LANES_BODY(name, args_type)                                                                \
    static void run_##name(const void *args, uint32_t item, uint32_t count)                        \
    {                                                                                              \
        tpcd_##name(args, item, count);                                                            \
    }

#define RANGE_BODY(name, args_type)                                                                \
    static void run_##name(const void *args, uint32_t item, uint32_t count)                        \
    {                                                                                              \
        (void)count;                                                                               \
        tpcd_##name(args, item, item + 1);                                                         \
    }

/* Teams of 2 to 5, which each start with another member. A whole warp would only take longer. */
#define WARP_BODY(name, args_type)                                                                 \
    static void run_##name(const void *args, uint32_t item, uint32_t count)                        \
    {                                                                                              \
        const uint32_t members = 2 + item % 4;                                                     \
        for (uint32_t i = 0; i < members; i++)                                                     \
            tpcd_##name(args, item, (tpcd_team){(count + item / 4 + i) % members, members});       \
    }

#define BLOCK_BODY(name, args_type)                                                                \
    static_assert(sizeof(tpcd_##name##_shared) <= 48 << 10, #name " shares too much");             \
    static void run_##name(const void *args, void *shared, tpcd_block_thread self, int phase)      \
    {                                                                                              \
        tpcd_##name(args, shared, self, phase);                                                    \
    }

TPCD_KERNELS(PADDING, PADDING, PADDING, PADDING, PADDING)
TPCD_KERNELS(ITEM_BODY, LANES_BODY, RANGE_BODY, WARP_BODY, BLOCK_BODY)

#define ITEM_ENTRY(name, args_type)                                                                \
    {#name, sizeof(args_type), clear_##name, run_##name, NULL, 0, 0},
#define BLOCK_ENTRY(name, args_type)                                                               \
    {#name,                                                                                        \
     sizeof(args_type),                                                                            \
     clear_##name,                                                                                 \
     NULL,                                                                                         \
     run_##name,                                                                                   \
     sizeof(tpcd_##name##_shared),                                                                 \
     tpcd_##name##_phases},

const strict_kernel strict_kernels[TPCD_KERNEL_COUNT] = {
    TPCD_KERNELS(ITEM_ENTRY, ITEM_ENTRY, ITEM_ENTRY, ITEM_ENTRY, BLOCK_ENTRY)};
