#include "daemon/engine/share.h"

#include <stdlib.h>

bool tpcd_share_parse(const char *text, tpcd_share *share)
{
    *share = (tpcd_share){0};
    return tpcd_take_whole_number(&text, UINT32_MAX, &share->index) && *text++ == '/' &&
           tpcd_take_whole_number(&text, UINT32_MAX, &share->count) && *text == '\0' &&
           share->index < share->count;
}

static bool identify(const tpcd_bytes *bytes, tpcd_placed_frame *frame)
{
    tpcd_message message;
    if (!tpcd_message_decode(bytes->data, bytes->size, &message, &(tpcd_error){0}))
        return false;
    frame->id = (tpcd_frame_id){message.header.run, message.header.frame};
    frame->bins = message.header.bins;
    return tpcd_message_is_input(&message);
}

static int by_id(const void *left, const void *right)
{
    return tpcd_frame_id_compare(((const tpcd_placed_frame *)left)->id,
                                 ((const tpcd_placed_frame *)right)->id);
}

static int by_position(const void *left, const void *right)
{
    const tpcd_placed_frame *a = left, *b = right;
    return (a->position > b->position) - (a->position < b->position);
}

/* Lists a frame each time that its messages take over from another's. */
static bool list_appearances(tpcd_share *share, tpcd_reader *reader)
{
    size_t capacity = 0;
    tpcd_error damage; /* which the reconstruction will meet again, and report */
    tpcd_bytes *bytes;
    for (tpcd_reader_status status;
         (status = tpcd_reader_next(reader, &bytes, &damage)) != TPCD_READER_END;) {
        if (status == TPCD_READER_FAILED)
            continue;
        tpcd_placed_frame frame = {.position = share->frame_count};
        const bool input = identify(bytes, &frame);
        bytes->release(bytes);
        if (!input ||
            (frame.position > 0 && by_id(&frame, &share->frames[frame.position - 1]) == 0))
            continue;
        if (share->frame_count == capacity) {
            capacity = 2 * capacity + 1;
            tpcd_placed_frame *grown = realloc(share->frames, capacity * sizeof *grown);
            if (!grown)
                return false;
            share->frames = grown;
        }
        share->frames[share->frame_count++] = frame;
    }
    return true;
}

static void keep_first_appearances(tpcd_share *share)
{
    tpcd_placed_frame *frames = share->frames;
    size_t kept = 0;
    qsort(frames, share->frame_count, sizeof *frames, by_id);
    for (size_t i = 1; i < share->frame_count; i++) {
        if (by_id(&frames[i], &frames[kept]) != 0)
            frames[++kept] = frames[i];
        frames[kept].position = TPCD_MIN(frames[kept].position, frames[i].position);
    }
    share->frame_count = kept + 1;
    qsort(frames, share->frame_count, sizeof *frames, by_position);
    for (size_t i = 0; i < share->frame_count; i++)
        frames[i].position = i;
    qsort(frames, share->frame_count, sizeof *frames, by_id);
}

bool tpcd_share_survey(tpcd_share *share, tpcd_reader *reader, tpcd_error *error)
{
    if (tpcd_reader_mapped_size(reader) == 0)
        return tpcd_fail(error, "--share needs a regular file that is not empty");
    if (!list_appearances(share, reader))
        return tpcd_fail(error, "out of memory for the list of the file's frames");
    tpcd_reader_rewind(reader);
    if (share->frame_count > 0)
        keep_first_appearances(share);
    share->first = share->frame_count * share->index / share->count;
    share->end = share->frame_count * (share->index + 1) / share->count;
    return true;
}

void tpcd_share_free(tpcd_share *share)
{
    free(share->frames);
}

static const tpcd_placed_frame *find(const tpcd_share *share, tpcd_frame_id id)
{
    const tpcd_placed_frame wanted = {.id = id};
    return bsearch(&wanted, share->frames, share->frame_count, sizeof wanted, by_id);
}

static bool is_own(const tpcd_share *share, const tpcd_placed_frame *frame)
{
    return frame && frame->position >= share->first && frame->position < share->end;
}

bool tpcd_share_owns(const tpcd_share *share, tpcd_frame_id id)
{
    return is_own(share, find(share, id));
}

/* Whether a frame of the share lies within the margin on one side, with no gap between. */
static bool borders(const tpcd_share *share, const tpcd_placed_frame *frame, ptrdiff_t way)
{
    const tpcd_placed_frame *end = way > 0 ? share->frames + share->frame_count - 1 : share->frames;
    for (uint64_t bins = 0; frame != end && bins < share->margin_bins; bins += frame->bins) {
        const tpcd_frame_id next = {frame->id.run, frame->id.frame + (uint64_t)way};
        frame += way;
        if (tpcd_frame_id_compare(frame->id, next) != 0)
            return false;
        if (is_own(share, frame))
            return true;
    }
    return false;
}

bool tpcd_share_has(const tpcd_share *share, const tpcd_bytes *message)
{
    tpcd_placed_frame wanted;
    if (!identify(message, &wanted) || share->frame_count == 0)
        return share->index == 0;
    const tpcd_placed_frame *found = find(share, wanted.id);
    return found && (is_own(share, found) || borders(share, found, 1) || borders(share, found, -1));
}
