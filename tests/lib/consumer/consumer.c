/* A user's program: consumer BINS [KEY=VALUE]... reads each sector's digits from the file named by
 * its number, and writes each column to TABLE.NAME and the messages to results.tpc. */
#include <stdio.h>
#include <stdlib.h>

#include <tpcd.h>

enum { MOST_DIGITS = 1 << 20, TEXT_BYTES = 512 };

static tpcd_reco *reco;

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "%s: %s\n", what, tpcd_reco_error(reco));
    exit(EXIT_FAILURE);
}

static bool append(void *file, const void *data, size_t bytes)
{
    return bytes == 0 || fwrite(data, 1, bytes, file) == bytes;
}

static void save_table(const char *table)
{
    const char *name;
    for (size_t i = 0; (name = tpcd_reco_column_name(table, i)); i++) {
        tpcd_reco_column column;
        require(tpcd_reco_get_column(reco, table, name, &column), name);
        char path[TEXT_BYTES];
        snprintf(path, sizeof path, "%s.%s", table, name);
        FILE *file = fopen(path, "wb");
        require(file && append(file, column.values, column.bytes) && fclose(file) == 0, path);
    }
}

int main(int argc, char **argv)
{
    static tpcd_reco_digit digits[MOST_DIGITS];
    char text[TEXT_BYTES] = "usage: consumer BINS [KEY=VALUE]...";
    if (argc > 1)
        reco = tpcd_reco_create(NULL, (const char *const *)argv + 2, 2, text, sizeof text);
    if (!reco) {
        fprintf(stderr, "%s\n", text);
        return EXIT_FAILURE;
    }
    require(tpcd_reco_begin(reco, 1, 0, (uint32_t)strtoul(argv[1], NULL, 10)), "begin");
    size_t used = 0;
    for (uint32_t sector = 0; sector < tpcd_reco_sectors(reco); sector++) {
        snprintf(text, sizeof text, "%u", sector);
        FILE *file = fopen(text, "rb");
        require(file != NULL, text);
        const size_t count = fread(digits + used, sizeof *digits, MOST_DIGITS - used, file);
        fclose(file);
        require(tpcd_reco_add_digits(reco, sector, 0, 1, digits + used, count), "add");
        used += count;
    }
    require(tpcd_reco_run(reco), "run");
    save_table("clusters");
    save_table("tracks");
    FILE *file = fopen("results.tpc", "wb");
    require(file && tpcd_reco_write(reco, append, file) && fclose(file) == 0, "results.tpc");
    tpcd_reco_destroy(reco);
    return EXIT_SUCCESS;
}
