#include "daemon/base/printable.h"

size_t tpcd_printable_length(const uint8_t *text, size_t size)
{
    static const uint32_t least_code[] = {0, 0, 0xa0, 0x800, 0x10000};
    if (text[0] < 0x80)
        return text[0] >= ' ' && text[0] != 0x7f;
    const size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    if (text[0] < 0xc0 || text[0] > 0xf4 || length > size)
        return 0;
    uint32_t code = text[0] & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least_code[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

void tpcd_print_escaped(FILE *file, const void *text, size_t size)
{
    const uint8_t *bytes = text;
    for (size_t at = 0, length; at < size; at += TPCD_MAX(length, 1)) {
        length = tpcd_printable_length(bytes + at, size - at);
        if (length == 0)
            fprintf(file, "\\x%02x", bytes[at]);
        else
            fprintf(file, "%.*s", (int)length, (const char *)bytes + at);
    }
}
