/* A command's flags, as one table that gives both the parsing and --help. */
#ifndef TPCD_DAEMON_BASE_OPTIONS_H
#define TPCD_DAEMON_BASE_OPTIONS_H

#include "proto/config/settings.h"

enum { TPCD_MAX_REPEATS = 256 };

typedef struct {
    const char *item[TPCD_MAX_REPEATS];
    size_t count;
} tpcd_text_list;

/* One of the targets is set, and holds the default. A list may have a text too, for its last. */
typedef struct {
    const char *name;
    const char *argument; /* for a choice, its words: "a|b|c" */
    const char *help;
    char letter;

    bool *flag;
    const char **text;
    tpcd_text_list *list;
    int *choice; /* the word's position */
    uint64_t *count;
    double *number;
    double least, greatest; /* of a count or a number */
} tpcd_option;

typedef struct {
    const char *name;
    const char *summary;
    const char *synopsis;
    const char *details;
    const char *example;
    int (*run)(int argc, char **argv); /* argv[0] is the command's name */
} tpcd_command;

/* `options` ends with an empty entry. Returns the one operand that a command may take, or NULL.
 * Exits after --help, and on wrong usage. */
const char *tpcd_parse_options(const tpcd_command *command, const tpcd_option *options,
                               bool takes_operand, int argc, char **argv);

/* The same, for a command that takes any number of operands. */
void tpcd_parse_operands(const tpcd_command *command, const tpcd_option *options,
                         tpcd_text_list *operands, int argc, char **argv);

typedef struct {
    const char *const *item;
    size_t count;
} tpcd_paths;

/* The same, for input files: a rotated recording may have thousands. Only one may be "-". */
tpcd_paths tpcd_parse_inputs(const tpcd_command *command, const tpcd_option *options, int argc,
                             char **argv);
bool tpcd_paths_have_stdin(tpcd_paths paths);

_Noreturn void tpcd_usage_error(const tpcd_command *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

typedef struct {
    const char *path;
    tpcd_text_list overrides;
} tpcd_settings_flags;

/* clang-format off */
#define TPCD_SETTINGS_OPTIONS(flags) \
    {"config", "FILE", "read the configuration from an INI file", .text = &(flags).path}, \
    {"set", "KEY=VALUE", "override a key; `tpcd config` lists them", .list = &(flags).overrides}
/* clang-format on */

/* Exits on a bad configuration, as on wrong usage. The caller closes the settings' files. */
void tpcd_load_settings(const tpcd_settings_flags *flags, tpcd_settings *settings);
void tpcd_log_settings_warnings(const tpcd_settings *settings);

#endif
