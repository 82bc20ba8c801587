#include "gpu/primitives.h"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

static size_t aligned(size_t bytes)
{
    const size_t alignment = 256;
    return (bytes + alignment - 1) / alignment * alignment;
}

template <typename T>
static cudaError_t bring_home(T *home, cub::DoubleBuffer<T> &buffer, uint32_t count,
                              cudaStream_t stream)
{
    if (buffer.Current() == home)
        return cudaSuccess;
    return cudaMemcpyAsync(home, buffer.Current(), count * sizeof(T), cudaMemcpyDeviceToDevice,
                           stream);
}

cudaError_t tpcd_gpu_scan(void *scratch, size_t *scratch_bytes, uint32_t *values, uint32_t count,
                          cudaStream_t stream)
{
    return cub::DeviceScan::ExclusiveSum(scratch, *scratch_bytes, values, values, count, stream);
}

/* The scratch space holds a second array of keys, one of values, and then what CUB needs. */
cudaError_t tpcd_gpu_sort(void *scratch, size_t *scratch_bytes, uint64_t *keys, uint32_t *values,
                          uint32_t count, int key_bits, cudaStream_t stream)
{
    const size_t values_at = aligned(count * sizeof *keys);
    const size_t rest_at = values_at + aligned(count * sizeof *values);
    char *const base = static_cast<char *>(scratch);
    cub::DoubleBuffer<uint64_t> key_buffer(keys, reinterpret_cast<uint64_t *>(base));
    cub::DoubleBuffer<uint32_t> value_buffer(
        values, base ? reinterpret_cast<uint32_t *>(base + values_at) : nullptr);
    size_t rest_bytes = base ? *scratch_bytes - rest_at : 0;

    cudaError_t status =
        cub::DeviceRadixSort::SortPairs(base ? base + rest_at : nullptr, rest_bytes, key_buffer,
                                        value_buffer, count, 0, key_bits, stream);
    if (!base) {
        *scratch_bytes = rest_at + rest_bytes;
        return status;
    }
    if (status == cudaSuccess)
        status = bring_home(keys, key_buffer, count, stream);
    return status == cudaSuccess ? bring_home(values, value_buffer, count, stream) : status;
}
