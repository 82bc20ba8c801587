#include "core/pages/pages.h"

__attribute__((nonnull)) tpcd_page_tally tpcd_decode_page_avx2(const tpcd_page_stream *stream,
                                                               uint32_t index, tpcd_digit *digits)
{
    return tpcd_decode_page(stream, index, digits, TPCD_PAGE_MOST_DIGITS);
}
