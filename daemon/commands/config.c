#include "daemon/commands/commands.h"

static int run(int argc, char **argv)
{
    tpcd_settings_flags flags = {0};
    const tpcd_option options[] = {TPCD_SETTINGS_OPTIONS(flags), {0}};
    tpcd_parse_options(&tpcd_config_command, options, false, argc, argv);
    tpcd_settings settings;
    tpcd_load_settings(&flags, &settings);
    tpcd_error error;
    const bool printable = tpcd_settings_are_printable(&settings, &error);
    if (printable)
        tpcd_settings_print(&settings, stdout);
    tpcd_settings_close_files(&settings);
    return printable ? tpcd_finish_stdout() : tpcd_log_error("%s", error.text);
}

const tpcd_command tpcd_config_command = {
    .name = "config",
    .summary = "print the configuration in force",
    .synopsis = "[OPTION]...",
    .details = "Prints every key with its value, meaning, range and unit, as an INI file that\n"
               "--config reads back.",
    .example = "tpcd config --set field.bz=-2 > low-field.ini",
    .run = run,
};
