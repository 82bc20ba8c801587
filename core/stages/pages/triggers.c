#include "core/stages/pages/triggers.h"

enum { ORBIT_MARKS = 1 << TPCD_TRIGGER_CROSSING_BITS };

struct tpcd_trigger_marks {
    uint32_t first_orbit, count;
    uint32_t orbits;                             /* that are cleared, and may have marks */
    uint8_t kinds[TPCD_MAX_ORBITS][ORBIT_MARKS]; /* by orbit and crossing: a bit for each */
};

static void mark(tpcd_work *work, tpcd_trigger_marks **all, uint32_t first_orbit, uint32_t orbit,
                 uint32_t entry)
{
    tpcd_trigger_marks *marks = *all;
    if (!marks) {
        marks = *all = TPCD_TAKE(work, host, tpcd_trigger_marks, 1);
        if (!marks)
            return;
        marks->first_orbit = first_orbit;
        marks->count = marks->orbits = 0;
    }
    while (marks->orbits <= orbit)
        memset(marks->kinds[marks->orbits++], 0, ORBIT_MARKS);
    uint8_t *kinds = &marks->kinds[orbit][entry % ORBIT_MARKS];
    const uint32_t bit = 1U << entry / ORBIT_MARKS % TPCD_TRIGGER_KINDS;
    marks->count += !(*kinds & bit);
    *kinds |= (uint8_t)bit;
}

void tpcd_mark_triggers(tpcd_work *work, tpcd_trigger_marks **marks, const tpcd_page_stream *stream,
                        uint32_t index)
{
    const tpcd_page page = tpcd_open_page(stream, index);
    if (!page.sound || !(page.flags & TPCD_PAGE_HAS_TRIGGER) ||
        tpcd_kind_at(stream, index) != TPCD_PAGE_DIGITS)
        return;
    for (size_t i = 0; i < TPCD_TRIGGER_ENTRIES; i++) {
        const uint32_t entry = tpcd_load16(page.bytes + page.end + i * sizeof(uint16_t));
        if (entry & TPCD_TRIGGER_VALID)
            mark(work, marks, stream->first_orbit, page.rdh.orbit - stream->first_orbit, entry);
    }
}

size_t tpcd_triggers_bytes(uint32_t count)
{
    return count * TPCD_SIDE_ROW_BYTES(TPCD_TRIGGER_COLUMNS);
}

/* The columns are listed from the widest down, which keeps each aligned. */
static tpcd_triggers lay_out(void *memory, uint32_t count)
{
    tpcd_triggers triggers = {.count = count};
#define PLACE(row, type, name, values)                                                             \
    triggers.name = memory;                                                                        \
    memory = triggers.name + (size_t)count * (values);
    TPCD_TRIGGER_COLUMNS(PLACE, ) /* NOLINT(clang-analyzer-deadcode.DeadStores) */
#undef PLACE
    return triggers;
}

tpcd_triggers tpcd_copy_triggers(const tpcd_triggers *from, void *memory)
{
    if (from->count > 0)
        memcpy(memory, from->time, tpcd_triggers_bytes(from->count));
    return lay_out(memory, from->count);
}

tpcd_triggers tpcd_list_triggers(tpcd_work *work, const tpcd_trigger_marks *marks)
{
    void *memory =
        marks ? tpcd_take(work, &work->host, tpcd_triggers_bytes(marks->count), 1) : NULL;
    if (!memory)
        return (tpcd_triggers){0};
    const tpcd_triggers to = lay_out(memory, marks->count);
    work->measured.counter[TPCD_COUNT_triggers] = to.count;
    for (uint32_t at = 0, i = 0; i < to.count; at++) {
        const uint32_t orbit = at / ORBIT_MARKS, crossing = at % ORBIT_MARKS;
        for (uint32_t kinds = marks->kinds[orbit][crossing]; kinds; kinds &= kinds - 1, i++) {
            to.time[i] = (float)(orbit * TPCD_ORBIT_CROSSINGS + crossing) / TPCD_BIN_CROSSINGS;
            to.orbit[i] = marks->first_orbit + orbit;
            to.crossing[i] = (int16_t)crossing;
            to.kind[i] = (uint8_t)tpcd_trailing_zeros(kinds);
        }
    }
    return to;
}
