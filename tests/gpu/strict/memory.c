#include "tests/gpu/strict/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes) ((void)(address), (void)(bytes))
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes) ((void)(address), (void)(bytes))
#endif

enum { ALIGNMENT_BYTES = 16 }; /* the least that core/runtime/backend.h promises */

static const size_t LARGEST_BUFFER_BYTES = (size_t)1 << 36;

static void require(bool done, const char *what)
{
    if (done)
        return;
    perror(what);
    abort();
}

void *strict_calloc(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    require(memory != NULL, "strict back end: calloc");
    return memory;
}

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t round_up(size_t bytes, size_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

static void protect(const strict_buffer *buffer, bool open)
{
    require(
        mprotect(buffer->pages, buffer->page_bytes, open ? PROT_READ | PROT_WRITE : PROT_NONE) == 0,
        "strict back end: mprotect");
}

static void unmap(const strict_buffer *buffer)
{
    if (buffer->pages)
        munmap(buffer->pages - page_size(), buffer->page_bytes + 2 * page_size());
}

void *strict_allocate(strict_memory *memory, tpcd_memory_kind kind, size_t bytes)
{
    if (bytes > LARGEST_BUFFER_BYTES)
        return NULL;
    const size_t page = page_size(), page_bytes = round_up(bytes, page);
    uint8_t *mapping =
        mmap(NULL, page_bytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    uint8_t *pages = mapping + page, *data = pages + page_bytes - round_up(bytes, ALIGNMENT_BYTES);
    strict_buffer *buffer = strict_calloc(1, sizeof *buffer);
    *buffer = (strict_buffer){memory->newest, kind, data, pages, bytes, page_bytes, NULL};
    memory->newest = buffer;

    protect(buffer, true);
    madvise(pages, page_bytes, MADV_HUGEPAGE); /* only for speed */
    memset(pages, memory->poison, page_bytes);
    ASAN_POISON_MEMORY_REGION(pages, (size_t)(data - pages));
    ASAN_POISON_MEMORY_REGION(data + bytes, (size_t)(pages + page_bytes - (data + bytes)));
    protect(buffer, kind == TPCD_MEMORY_HOST);
    return data;
}

static bool is_all(const uint8_t *begin, const uint8_t *end, uint8_t value)
{
    while (begin < end && *begin == value)
        begin++;
    return begin == end;
}

bool strict_release(strict_memory *memory, tpcd_memory_kind kind, const void *data, size_t bytes,
                    tpcd_error *error)
{
    strict_buffer **link = &memory->newest;
    while (*link && (*link)->data != data)
        link = &(*link)->older;
    strict_buffer *buffer = *link;
    if (!buffer || buffer->kind != kind || buffer->bytes != bytes)
        return tpcd_fail(error, "a release that matches no allocation of this stream");
    *link = buffer->older;

    protect(buffer, true);
    ASAN_UNPOISON_MEMORY_REGION(buffer->pages, buffer->page_bytes);
    const bool intact =
        is_all(buffer->pages, buffer->data, memory->poison) &&
        is_all(buffer->data + bytes, buffer->pages + buffer->page_bytes, memory->poison);
    madvise(buffer->pages, buffer->page_bytes, MADV_DONTNEED);
    protect(buffer, false);

    strict_buffer *place = &memory->released[memory->release_count++ % STRICT_QUARANTINE];
    unmap(place);
    *place = *buffer;
    free(buffer->snapshot);
    free(buffer);
    return intact || tpcd_fail(error, "a write just outside a buffer of %zu bytes", bytes);
}

void strict_memory_free(strict_memory *memory)
{
    for (size_t i = 0; i < STRICT_QUARANTINE; i++)
        unmap(&memory->released[i]);
}

void strict_set_open(const strict_memory *memory, bool open)
{
    for (const strict_buffer *buffer = memory->newest; buffer; buffer = buffer->older)
        if (buffer->kind != TPCD_MEMORY_HOST)
            protect(buffer, open);
}

void strict_set_lent(const strict_memory *memory, bool lent)
{
    for (const strict_buffer *buffer = memory->newest; buffer; buffer = buffer->older)
        if (buffer->kind == TPCD_MEMORY_ALL_STREAMS)
            require(mprotect(buffer->pages, buffer->page_bytes, lent ? PROT_READ : PROT_NONE) == 0,
                    "strict back end: mprotect");
}

bool strict_holds(const strict_memory *memory, tpcd_memory_kind kind, const void *data,
                  size_t bytes)
{
    for (const strict_buffer *buffer = memory->newest; buffer; buffer = buffer->older) {
        const uintptr_t offset = (uintptr_t)data - (uintptr_t)buffer->data;
        if (buffer->kind == kind && offset < buffer->bytes && bytes <= buffer->bytes - offset)
            return true;
    }
    return false;
}

bool strict_is_host_address(uintptr_t word)
{
    /* Linux puts programs, heaps and stacks here. Lower words are mostly pairs of small counts,
     * which would fall into the sanitizer's shadow. */
    static const uintptr_t lowest = (uintptr_t)1 << 45, highest = (uintptr_t)1 << 48;
    if (word < lowest || word >= highest)
        return false;
    /* The system call reports an unreadable byte, where a load would fault. */
    int ends[2];
    require(pipe(ends) == 0, "strict back end: pipe");
    const bool readable = syscall(SYS_write, ends[1], word, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return readable;
}

void strict_take_snapshot(const strict_memory *memory)
{
    for (strict_buffer *buffer = memory->newest; buffer; buffer = buffer->older) {
        if (buffer->kind == TPCD_MEMORY_HOST)
            continue;
        if (!buffer->snapshot)
            buffer->snapshot = strict_calloc(buffer->bytes, 1);
        memcpy(buffer->snapshot, buffer->data, buffer->bytes);
    }
}

void strict_corrupt_a_change(const strict_memory *memory)
{
    for (const strict_buffer *buffer = memory->newest; buffer; buffer = buffer->older) {
        for (size_t i = 0; buffer->snapshot && i < buffer->bytes; i++) {
            if (buffer->data[i] != buffer->snapshot[i]) {
                buffer->data[i] ^= 1;
                return;
            }
        }
    }
}
