#include <signal.h>

#include "daemon/commands/commands.h"
#include "gpu/gpu.h"
#include "proto/wire/text.h"

#define ENTRY(name) &tpcd_##name##_command,
static const tpcd_command *const commands[] = {TPCD_COMMANDS(ENTRY)};

static void print_help(FILE *file)
{
    fputs("Usage: tpcd COMMAND [OPTION]...\n\n"
          "Reconstructs tracks from the digits of a time projection chamber.\n\nCommands:\n",
          file);
    for (size_t i = 0; i < TPCD_LENGTH(commands); i++)
        fprintf(file, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`tpcd COMMAND --help` has a command's options, and `tpcd --version` the version.\n"
          "\nExample:\n  tpcd sim --frames 2 -o - | tpcd reco - -o - | tpcd tail -\n",
          file);
}

int main(int argc, char **argv)
{
    /* One write for each line, so that lines of several processes do not mix. */
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    /* Both then show as a failed write, which has a name and an exit status. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    if (argc < 2) {
        print_help(stderr);
        return TPCD_EXIT_USAGE;
    }
    const char *word = argv[1];
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        print_help(stdout);
        return tpcd_finish_stdout();
    }
    if (strcmp(word, "--version") == 0) {
        printf("tpcd %s (message format %d, %s CUDA)\n", TPCD_VERSION, TPCD_FORMAT_VERSION,
               tpcd_gpu_compiled() ? "with" : "without");
        return tpcd_finish_stdout();
    }
    tpcd_guess guess = {.word = word};
    for (size_t i = 0; i < TPCD_LENGTH(commands); i++) {
        if (strcmp(word, commands[i]->name) == 0)
            return commands[i]->run(argc - 1, argv + 1);
        tpcd_guess_offer(&guess, commands[i]->name);
    }
    tpcd_log_error("unknown command \"%s\"; the nearest is %s (see `tpcd --help`)", word,
                   guess.nearest);
    return TPCD_EXIT_USAGE;
}
