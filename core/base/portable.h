/* What differs between C on a CPU and CUDA on a GPU: qualifiers, bit tricks and atomics. */
#ifndef TPCD_CORE_BASE_PORTABLE_H
#define TPCD_CORE_BASE_PORTABLE_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define TPCD_FN static inline __host__ __device__
#define TPCD_INLINE static __forceinline__ __host__ __device__
#define TPCD_PARAMETERS static constexpr
#else
#define TPCD_FN static inline
#define TPCD_INLINE static inline __attribute__((always_inline))
/* For a stage's struct of constants, whose scalar members both compilers fold into the code. */
#define TPCD_PARAMETERS static const __attribute__((unused))
#endif

#ifdef __cplusplus
#define TPCD_BEGIN_C extern "C" {
#define TPCD_END_C }
#else
#define TPCD_BEGIN_C
#define TPCD_END_C
#endif

/* Before a loop of a few known steps. */
#ifdef __CUDA_ARCH__
#define TPCD_UNROLLED _Pragma("unroll")
#elif defined __CUDACC__
#define TPCD_UNROLLED
#else
#define TPCD_UNROLLED _Pragma("GCC unroll 16")
#endif

/* Before a loop whose steps each wait for a load: a GPU's thread then waits for eight at once. */
#ifdef __CUDA_ARCH__
#define TPCD_LOADS_AHEAD _Pragma("unroll 8")
#else
#define TPCD_LOADS_AHEAD
#endif

/* Before a loop that a GPU is not to unroll, which would spill registers or part its threads. */
#ifdef __CUDA_ARCH__
#define TPCD_ROLLED _Pragma("unroll 1")
#else
#define TPCD_ROLLED
#endif

#define TPCD_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TPCD_MAX(a, b) ((a) > (b) ? (a) : (b))
#define TPCD_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

TPCD_INLINE uint32_t tpcd_float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

TPCD_INLINE float tpcd_bits_float(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Four words from an address that is aligned to 16 bytes. A GPU's memcpy would read each byte. */
TPCD_INLINE void tpcd_load_four(void *to, const void *from)
{
#ifdef __CUDA_ARCH__
    const uint4 words = *(const uint4 *)from;
    memcpy(to, &words, sizeof words);
#else
    memcpy(to, __builtin_assume_aligned(from, 16), 16);
#endif
}

/* For a few floats, which a GPU's memcpy would write byte by byte. */
TPCD_INLINE void tpcd_copy_floats(float *to, const float *from, int count)
{
    TPCD_UNROLLED
    for (int i = 0; i < count; i++)
        to[i] = from[i];
}

/* NaN goes to `low`. */
TPCD_INLINE float tpcd_clamp(float value, float low, float high)
{
    value = value > low ? value : low;
    return value < high ? value : high;
}

/* A mask, for a choice that no CPU predicts: compilers often make a branch of `?:`. */
TPCD_INLINE uint32_t tpcd_ones_if(bool condition)
{
    return 0U - (uint32_t)condition;
}

/* Starts to fetch array[index], which need not exist, into the second cache: that can wait for more
 * lines at once than the first. A GPU hides its waits by other threads. */
#ifdef __CUDA_ARCH__
#define TPCD_PREFETCH(array, index) ((void)(array), (void)(index))
#else
#define TPCD_PREFETCH(array, index) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */                \
    __builtin_prefetch((const void *)((uintptr_t)(array) + (size_t)(index) * sizeof *(array)), 0, 2)
#endif

/* A core waits for some twenty lines at once, and may drop any further prefetch. So a loop over
 * scattered places fetches one in each step, this many steps ahead. */
enum { TPCD_FETCHES_AHEAD = 16 };

TPCD_INLINE void tpcd_prefetch_bytes(const void *memory, size_t bytes)
{
    const size_t cache_line_bytes = 64;
    (void)memory;
    for (size_t i = 0; i < bytes + cache_line_bytes - 1; i += cache_line_bytes)
        TPCD_PREFETCH((const char *)memory, i);
}

TPCD_INLINE int tpcd_popcount(uint32_t bits)
{
#ifdef __CUDA_ARCH__
    return __popc(bits);
#else
    return __builtin_popcount(bits);
#endif
}

/* `bits` must not be 0. */
TPCD_INLINE int tpcd_trailing_zeros(uint32_t bits)
{
#ifdef __CUDA_ARCH__
    return __ffs((int)bits) - 1;
#else
    return __builtin_ctz(bits);
#endif
}

/* `bits` must not be 0. */
TPCD_INLINE int tpcd_trailing_zeros64(uint64_t bits)
{
#ifdef __CUDA_ARCH__
    return __ffsll((long long)bits) - 1;
#else
    return __builtin_ctzll(bits);
#endif
}

/* `bits` must not be 0. */
TPCD_INLINE int tpcd_leading_zeros(uint32_t bits)
{
#ifdef __CUDA_ARCH__
    return __clz((int)bits);
#else
    return __builtin_clz(bits);
#endif
}

/* The greatest value among those of a warp's threads that happen to be here together. It serves to
 * keep their loops in step, and no result may depend on it. */
TPCD_INLINE int tpcd_greatest_in_warp(int value)
{
#if defined __CUDA_ARCH__ && __CUDA_ARCH__ >= 800
    return __reduce_max_sync(__activemask(), value);
#else
    return value;
#endif
}

/* Only atomics that commute are offered, so that no result depends on the order of threads.
 * Those that return a value return the old one. */
/* NOLINTBEGIN(readability-non-const-parameter): the builtins write through the pointers */

TPCD_INLINE uint32_t tpcd_atomic_add(uint32_t *target, uint32_t value)
{
#ifdef __CUDA_ARCH__
    return atomicAdd(target, value);
#else
    return __atomic_fetch_add(target, value, __ATOMIC_RELAXED);
#endif
}

TPCD_INLINE uint32_t tpcd_atomic_or(uint32_t *target, uint32_t value)
{
#ifdef __CUDA_ARCH__
    return atomicOr(target, value);
#else
    return __atomic_fetch_or(target, value, __ATOMIC_RELAXED);
#endif
}

/* For a value that one thread changes while others look, and get the same from the old and the new.
 */
TPCD_INLINE uint32_t tpcd_atomic_read(const uint32_t *source)
{
#ifdef __CUDA_ARCH__
    return *(const volatile uint32_t *)source;
#else
    return __atomic_load_n(source, __ATOMIC_RELAXED);
#endif
}

TPCD_INLINE void tpcd_atomic_write(uint32_t *target, uint32_t value)
{
#ifdef __CUDA_ARCH__
    *(volatile uint32_t *)target = value;
#else
    __atomic_store_n(target, value, __ATOMIC_RELAXED);
#endif
}

TPCD_INLINE void tpcd_atomic_clear_if(uint32_t *target, uint32_t value)
{
#ifdef __CUDA_ARCH__
    atomicCAS(target, value, 0);
#else
    if (__atomic_load_n(target, __ATOMIC_RELAXED) == value)
        __atomic_store_n(target, 0, __ATOMIC_RELAXED);
#endif
}

#define TPCD_ATOMIC_RAISE(type, target, value)                                                     \
    type old = __atomic_load_n(target, __ATOMIC_RELAXED);                                          \
    while (old < (value) && !__atomic_compare_exchange_n(target, &old, value, true,                \
                                                         __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {    \
    }                                                                                              \
    return old

TPCD_INLINE uint16_t tpcd_atomic_max16(uint16_t *target, uint16_t value)
{
#ifdef __CUDA_ARCH__
    uint16_t expected = 0;
    for (;;) {
        const uint16_t old = atomicCAS(target, expected, value);
        if (old == expected || old >= value)
            return old;
        expected = old;
    }
#else
    TPCD_ATOMIC_RAISE(uint16_t, target, value);
#endif
}

TPCD_INLINE uint32_t tpcd_atomic_max(uint32_t *target, uint32_t value)
{
#ifdef __CUDA_ARCH__
    return atomicMax(target, value);
#else
    TPCD_ATOMIC_RAISE(uint32_t, target, value);
#endif
}

TPCD_INLINE uint64_t tpcd_atomic_max64(uint64_t *target, uint64_t value)
{
#ifdef __CUDA_ARCH__
    return atomicMax((unsigned long long *)target, (unsigned long long)value);
#else
    TPCD_ATOMIC_RAISE(uint64_t, target, value);
#endif
}

/* NOLINTEND(readability-non-const-parameter) */

#endif
