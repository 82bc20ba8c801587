#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>
#include <zmq.h>

#include "daemon/commands/commands.h"
#include "proto/config/key_file.h"

enum { SECRET_MODE = 0600, PUBLIC_MODE = 0644, TEXT_BYTES = 256 };

/* Never replaces a file, and leaves none behind on failure. */
static bool write_new(const char *path, mode_t mode, const char *text, tpcd_error *error)
{
    const int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    const bool written = file >= 0 && dprintf(file, "%s", text) >= 0 && fsync(file) == 0;
    if (!written)
        tpcd_fail(error, "cannot write %s: %s", path, strerror(errno));
    if (file >= 0)
        close(file);
    if (file >= 0 && !written)
        unlink(path);
    return written;
}

static int run(int argc, char **argv)
{
    const char *name =
        tpcd_parse_options(&tpcd_keygen_command, &(tpcd_option){0}, true, argc, argv);
    char secret_path[PATH_MAX], public_path[PATH_MAX];
    if (!name || !*name)
        tpcd_usage_error(&tpcd_keygen_command, "no name for the files");
    if (snprintf(secret_path, PATH_MAX, "%s.key", name) >= PATH_MAX ||
        snprintf(public_path, PATH_MAX, "%s.pub", name) >= PATH_MAX)
        tpcd_usage_error(&tpcd_keygen_command, "the name is too long");

    tpcd_curve_key public_key, secret_key;
    if (zmq_curve_keypair(public_key.text, secret_key.text) != 0)
        return tpcd_log_error("ZeroMQ cannot use CURVE: %s", zmq_strerror(errno));
    char public_text[TEXT_BYTES], secret_text[TEXT_BYTES];
    snprintf(public_text, TEXT_BYTES, "public %s\n", public_key.text);
    snprintf(secret_text, TEXT_BYTES, "# Keep this file secret.\npublic %s\nsecret %s\n",
             public_key.text, secret_key.text);

    tpcd_error error;
    if (!write_new(secret_path, SECRET_MODE, secret_text, &error))
        return tpcd_log_error("%s", error.text);
    if (!write_new(public_path, PUBLIC_MODE, public_text, &error)) {
        unlink(secret_path);
        return tpcd_log_error("%s", error.text);
    }
    tpcd_log_note("wrote %s, which is secret, and %s", secret_path, public_path);
    return TPCD_EXIT_OK;
}

const tpcd_command tpcd_keygen_command = {
    .name = "keygen",
    .summary = "make a pair of CURVE keys, for a node or a client",
    .synopsis = "NAME",
    .details = "Writes NAME.key, which only its owner can read, and NAME.pub. A node admits the\n"
               "clients whose .pub files are joined in the file that security.allowed names.",
    .example = "tpcd keygen readout && cat readout.pub >> allowed.pub",
    .run = run,
};
