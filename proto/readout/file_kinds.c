#include "proto/readout/file_kinds.h"

#include "proto/readout/time_frame.h"

static const struct {
    const char *magic, *words;
} MAGIC_NUMBERS[] = {
    {"\xfd"
     "7zXZ",
     "an xz file: unpack it first"},
    {"\x1f\x8b", "a gzip file: unpack it first"},
    {"\x28\xb5\x2f\xfd", "a Zstandard file: unpack it first"},
    {"\x04\x22\x4d\x18", "an LZ4 file: unpack it first"},
    {"BZh", "a bzip2 file: unpack it first"},
    {"PK\x03\x04", "a zip archive: unpack it first"},
    {"root", "a ROOT file"},
    {"PAR1", "a Parquet file"},
    {"\x93NUMPY", "a numpy array"},
    {"\x89HDF", "an HDF5 file"},
    {"\x7f"
     "ELF",
     "a program"},
};

static bool starts_with(tpcd_span bytes, const char *magic)
{
    return bytes.size >= strlen(magic) && memcmp(bytes.data, magic, strlen(magic)) == 0;
}

bool tpcd_starts_as_messages(tpcd_span bytes)
{
    static const char type_key[] = "\xa4type";
    return bytes.size > 0 && tpcd_starts_map(*(const uint8_t *)bytes.data) &&
           memmem(bytes.data, TPCD_MIN(bytes.size, (size_t)TPCD_TELLING_BYTES), type_key,
                  strlen(type_key));
}

bool tpcd_starts_as_time_frames(tpcd_span bytes)
{
    return starts_with(bytes, TPCD_O2_MAGIC_TEXT);
}

const char *tpcd_looks_like(tpcd_span bytes)
{
    const uint8_t *head = bytes.data;
    const size_t size = TPCD_MIN(bytes.size, (size_t)TPCD_TELLING_BYTES);
    size_t equal = 0, text = 0;
    for (size_t i = 0; i < size; i++) {
        equal += head[i] == head[0];
        text += (head[i] >= ' ' && head[i] <= '~') || (head[i] >= '\t' && head[i] <= '\r');
    }
    if (size == 0)
        return "an empty file";
    for (size_t i = 0; i < TPCD_LENGTH(MAGIC_NUMBERS); i++)
        if (starts_with(bytes, MAGIC_NUMBERS[i].magic))
            return MAGIC_NUMBERS[i].words;
    if (tpcd_starts_as_time_frames(bytes))
        return "records of a time-frame file";
    if (tpcd_starts_as_messages(bytes))
        return "tpcd's messages";
    if (text == size)
        return "text";
    if (equal == size)
        return head[0] ? "one byte over and over" : "zeros";
    if (size < TPCD_RDH_BYTES || head[TPCD_RDH_SIZE] != TPCD_RDH_BYTES)
        return "no format that tpcd knows";
    return head[TPCD_RDH_VERSION] < TPCD_RDH_LEAST_VERSION
               ? "raw pages whose header has a version before 6"
               : "raw pages that are cut short, or whose header is damaged";
}
