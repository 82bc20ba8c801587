#include "proto/truth/labels.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    uint64_t key;
    tpcd_label label;
} cell;

/* One sector's digits in a span of time, in readout order. */
typedef struct {
    double from, to; /* whole bins from the frame's start, both included */
    TPCD_ARRAY(cell) cells;
    size_t *first; /* by bin from `from`, and one more */
} sector_index;

enum { ROW_SHIFT = 16, TIME_SHIFT = 32 };

static uint64_t key_of(size_t bin, uint64_t row, uint64_t pad)
{
    return (uint64_t)bin << TIME_SHIFT | row << ROW_SHIFT | pad;
}

static int by_key(const void *left, const void *right)
{
    const cell *a = left, *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

static bool add_block(sector_index *index, const tpcd_true_block *block, double offset)
{
    if (offset > index->to || offset + (double)block->address.bins <= index->from)
        return true;
    if (!TPCD_RESERVE(index->cells, block->count))
        return false;
    for (size_t i = 0; i < block->count; i++) {
        const tpcd_any_digit digit =
            tpcd_digit_in(block->digits + i * sizeof(tpcd_digit), block->wide);
        const double time = offset + digit.time;
        if (time < index->from || time > index->to || digit.time >= block->address.bins)
            continue;
        cell *c = &index->cells.items[index->cells.count++];
        c->key = key_of((size_t)(time - index->from), digit.row, digit.pad);
        memcpy(&c->label, block->labels + i * sizeof c->label, sizeof c->label);
    }
    return true;
}

static bool fill_index(sector_index *index, const tpcd_truth *truth, int sector, double start)
{
    const size_t bins = (size_t)(index->to - index->from) + 1;
    index->cells.count = 0;
    const tpcd_true_frame *last = tpcd_truth_frame_at(truth, start + index->to);
    for (const tpcd_true_frame *f = tpcd_truth_frame_at(truth, start + index->from); f <= last; f++)
        for (size_t i = f->first_block; i < f->first_block + f->blocks; i++) {
            const tpcd_true_block *block = &truth->blocks.items[i];
            if (block->sector == (uint64_t)sector && !add_block(index, block, f->start - start))
                return false;
        }
    for (size_t i = 1; i < index->cells.count; i++)
        if (index->cells.items[i].key < index->cells.items[i - 1].key) {
            qsort(index->cells.items, index->cells.count, sizeof(cell), by_key);
            break;
        }
    for (size_t bin = 0, i = 0; bin <= bins; bin++) {
        while (i < index->cells.count && index->cells.items[i].key >> TIME_SHIFT < bin)
            i++;
        index->first[bin] = i;
    }
    return true;
}

static tpcd_label nearest_label(const sector_index *index, const tpcd_event_cluster *c)
{
    tpcd_label label = {{TPCD_NOBODY, TPCD_NOBODY}};
    const double pad = fmin(fmax(floor((double)c->pad), 0), TPCD_MAX_WIDE_PADS);
    double nearest = INFINITY;
    for (int later = 0; index->cells.items && later < 2; later++) {
        const double time = floor((double)c->time) + later;
        const size_t bin = (size_t)(time - index->from), end = index->first[bin + 1];
        const uint64_t key = key_of(bin, c->row, (uint64_t)pad);
        size_t low = index->first[bin];
        for (size_t high = end; low < high;) {
            const size_t middle = (low + high) / 2;
            if (index->cells.items[middle].key < key)
                low = middle + 1;
            else
                high = middle;
        }
        for (; low < end && index->cells.items[low].key <= key + 1; low++) {
            const double across = pad + (double)(index->cells.items[low].key - key) - c->pad;
            const double distance = across * across + (time - c->time) * (time - c->time);
            if (distance < nearest) {
                nearest = distance;
                label = index->cells.items[low].label;
            }
        }
    }
    return label;
}

tpcd_label *tpcd_label_clusters(const tpcd_truth *truth, const tpcd_event *event, double start)
{
    const tpcd_event_cluster *clusters = event->clusters.items;
    tpcd_label *labels = calloc(event->clusters.count + 1, sizeof *labels);
    size_t begin[TPCD_MAX_SECTORS] = {0}, end[TPCD_MAX_SECTORS] = {0};
    sector_index index = {0};
    for (size_t i = 0; i < event->clusters.count; i++) {
        const int sector = clusters[i].sector;
        begin[sector] = end[sector] ? begin[sector] : i;
        end[sector] = i + 1;
        /* Not fmin and fmax, on which gcc 12 for Arm64 crashes in this loop. */
        const double bin = floor((double)clusters[i].time);
        index.from = bin < index.from ? bin : index.from;
        index.to = bin + 1 > index.to ? bin + 1 : index.to;
    }
    index.first = calloc((size_t)(index.to - index.from) + 2, sizeof *index.first);
    for (int sector = 0; labels && sector < TPCD_MAX_SECTORS; sector++) {
        if (!index.first || (end[sector] && !fill_index(&index, truth, sector, start))) {
            free(labels);
            labels = NULL;
            break;
        }
        for (size_t i = begin[sector]; i < end[sector]; i++)
            if (clusters[i].sector == sector)
                labels[i] = nearest_label(&index, &clusters[i]);
    }
    free(index.cells.items);
    free(index.first);
    return labels;
}

static int rising(const void *left, const void *right)
{
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

uint32_t tpcd_commonest(uint32_t *values, size_t count, size_t *times)
{
    uint32_t commonest = TPCD_NOBODY;
    *times = 0;
    if (count)
        qsort(values, count, sizeof *values, rising);
    for (size_t i = 0, run = 0; i < count && values[i] != TPCD_NOBODY; i++) {
        run = i && values[i] == values[i - 1] ? run + 1 : 1;
        if (run > *times) {
            *times = run;
            commonest = values[i];
        }
    }
    return commonest;
}
