#include "daemon/base/options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

#include "daemon/base/log.h"
#include "daemon/base/spared.h"
#include "proto/wire/text.h"

enum { MAX_OPTIONS = 64, FIRST_LONG_CODE = 256, HELP_COLUMN = 28 };

void tpcd_usage_error(const tpcd_command *command, const char *format, ...)
{
    char cause[TPCD_ERROR_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    tpcd_log_error("%s (see `tpcd %s --help`)", cause, command->name);
    exit(TPCD_EXIT_USAGE);
}

static void print_option(const tpcd_option *option)
{
    int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    width += printf("--%s %s", option->name, option->argument ? option->argument : "");
    if (width >= HELP_COLUMN) {
        putchar('\n');
        width = 0;
    }
    printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
}

static _Noreturn void print_help(const tpcd_command *command, const tpcd_option *options)
{
    printf("Usage: tpcd %s %s\n\n%s\n\nOptions:\n", command->name, command->synopsis,
           command->details);
    for (const tpcd_option *option = options; option->name; option++)
        print_option(option);
    print_option(&(tpcd_option){"help", NULL, "show this text", .letter = 'h'});
    printf("\nExample:\n  %s\n", command->example);
    exit(tpcd_finish_stdout());
}

static bool parse_choice(const char *words, const char *text, int *choice)
{
    for (int position = 0; *words; position++) {
        const size_t length = strcspn(words, "|");
        if (length == strlen(text) && strncmp(words, text, length) == 0) {
            *choice = position;
            return true;
        }
        words += length + (words[length] == '|');
    }
    return false;
}

static bool parse_count(const tpcd_option *option, const char *text)
{
    char *end;
    errno = 0;
    *option->count = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && *end == '\0' && errno == 0 &&
           (double)*option->count >= option->least && (double)*option->count <= option->greatest;
}

static void take(const tpcd_command *command, const tpcd_option *option, const char *text)
{
    if (option->flag) {
        *option->flag = true;
    } else if (option->list) {
        if (option->list->count == TPCD_MAX_REPEATS)
            tpcd_usage_error(command, "--%s is given over %d times", option->name,
                             TPCD_MAX_REPEATS);
        option->list->item[option->list->count++] = text;
        if (option->text)
            *option->text = text;
    } else if (option->text) {
        *option->text = text;
    } else if (option->choice) {
        if (!parse_choice(option->argument, text, option->choice))
            tpcd_usage_error(command, "--%s takes %s, not \"%s\"", option->name, option->argument,
                             text);
    } else if (option->count) {
        const uint64_t greatest = isinf(option->greatest) ? UINT64_MAX : (uint64_t)option->greatest;
        if (!parse_count(option, text))
            tpcd_usage_error(command,
                             "--%s takes a whole number from %g to %" PRIu64 ", not \"%s\"",
                             option->name, option->least, greatest, text);
    } else if (!tpcd_parse_number(text, option->number) || *option->number < option->least ||
               *option->number > option->greatest) {
        tpcd_usage_error(command, "--%s takes a number from %g to %g, not \"%s\"", option->name,
                         option->least, option->greatest, text);
    }
}

static int code_of(const tpcd_option *options, int index)
{
    return options[index].letter ? options[index].letter : FIRST_LONG_CODE + index;
}

static _Noreturn void refuse_option(const tpcd_command *command, const tpcd_option *options,
                                    const char *word)
{
    if (strncmp(word, "--", 2) != 0)
        tpcd_usage_error(command, "unknown option -%c", optopt);
    if (optopt != 0 && strchr(word, '=')) /* getopt_long knew the option */
        tpcd_usage_error(command, "%.*s takes no value", (int)strcspn(word, "="), word);
    tpcd_guess guess = {.word = word + 2};
    tpcd_guess_offer(&guess, "help");
    for (const tpcd_option *option = options; option->name; option++)
        tpcd_guess_offer(&guess, option->name);
    tpcd_usage_error(command, "unknown option %s; the nearest is --%s", word, guess.nearest);
}

/* Leaves `optind` at the first operand. */
static void parse(const tpcd_command *command, const tpcd_option *options, int argc, char **argv)
{
    struct option table[MAX_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};
    char letters[2 * MAX_OPTIONS + 3] = ":h";
    int count = 0;
    for (char *letter = letters + strlen(letters); options[count].name; count++) {
        assert(count < MAX_OPTIONS);
        const tpcd_option *option = &options[count];
        table[count + 1] =
            (struct option){option->name, option->flag ? no_argument : required_argument, NULL,
                            code_of(options, count)};
        if (option->letter)
            *letter++ = option->letter;
        if (option->letter && !option->flag)
            *letter++ = ':';
    }

    for (int code; (code = getopt_long(argc, argv, letters, table, NULL)) != -1;) {
        if (code == 'h')
            print_help(command, options);
        if (code == ':')
            tpcd_usage_error(command, "%s needs a value", argv[optind - 1]);
        if (code == '?')
            refuse_option(command, options, argv[optind - 1]);
        for (int i = 0; i < count; i++)
            if (code == code_of(options, i))
                take(command, &options[i], optarg);
    }
}

void tpcd_parse_operands(const tpcd_command *command, const tpcd_option *options,
                         tpcd_text_list *operands, int argc, char **argv)
{
    parse(command, options, argc, argv);
    if (argc - optind > TPCD_MAX_REPEATS)
        tpcd_usage_error(command, "over %d arguments", TPCD_MAX_REPEATS);
    for (operands->count = 0; optind < argc;)
        operands->item[operands->count++] = argv[optind++];
}

bool tpcd_paths_have_stdin(tpcd_paths paths)
{
    for (size_t i = 0; i < paths.count; i++)
        if (strcmp(paths.item[i], "-") == 0)
            return true;
    return false;
}

tpcd_paths tpcd_parse_inputs(const tpcd_command *command, const tpcd_option *options, int argc,
                             char **argv)
{
    parse(command, options, argc, argv);
    const tpcd_paths paths = {(const char *const *)argv + optind, (size_t)(argc - optind)};
    for (size_t i = 0; i < paths.count; i++)
        if (strcmp(paths.item[i], "-") == 0 && tpcd_paths_have_stdin((tpcd_paths){paths.item, i}))
            tpcd_usage_error(command, "only one file can be the standard input");
    return paths;
}

const char *tpcd_parse_options(const tpcd_command *command, const tpcd_option *options,
                               bool takes_operand, int argc, char **argv)
{
    parse(command, options, argc, argv);
    const char *operand = takes_operand && optind < argc ? argv[optind++] : NULL;
    if (optind < argc)
        tpcd_usage_error(command, "unexpected argument \"%s\"", argv[optind]);
    return operand;
}

void tpcd_log_settings_warnings(const tpcd_settings *settings)
{
    for (size_t i = 0; i < settings->warnings.count; i++)
        tpcd_log_warning("%s", settings->warnings.text[i]);
}

void tpcd_load_settings(const tpcd_settings_flags *flags, tpcd_settings *settings)
{
    tpcd_error error;
    if (tpcd_settings_load(settings, flags->path, flags->overrides.item, flags->overrides.count,
                           &error) &&
        tpcd_settings_check_texts(settings, &error) && tpcd_settings_open_files(settings, &error)) {
        tpcd_spare(flags->path, "the configuration file");
        tpcd_spare_setting_files(settings);
        tpcd_log_settings_warnings(settings);
        return;
    }
    tpcd_log_error("%s", error.text);
    exit(TPCD_EXIT_USAGE);
}
