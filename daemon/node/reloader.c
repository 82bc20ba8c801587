#include "daemon/node/reloader.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "daemon/base/log.h"

bool tpcd_reloader_init(tpcd_reloader *reloader, uv_loop_t *loop, const tpcd_settings_flags *flags,
                        const tpcd_settings *settings, const tpcd_gate *gate, tpcd_error *error)
{
    *reloader = (tpcd_reloader){
        .loop = loop, .flags = flags, .at_start = settings, .gate = gate, .count = 1};
    reloader->work.data = reloader;
    reloader->version[0] = tpcd_config_version_create(settings, 0, error);
    if (reloader->version[0])
        reloader->version[0]->from = (tpcd_frame_id){0};
    return reloader->version[0] != NULL;
}

void tpcd_reloader_destroy(tpcd_reloader *reloader)
{
    while (reloader->count > 0)
        tpcd_config_version_release(reloader->version[--reloader->count]);
}

static bool load(const tpcd_reloader *reloader, tpcd_settings *settings, tpcd_error *error)
{
    const tpcd_settings_flags *flags = reloader->flags;
    if (flags->path && strcmp(flags->path, "-") == 0)
        return tpcd_fail(error, "the configuration came from the standard input");
    /* A pipe that has been read is empty, and would bring back every default. */
    struct stat status;
    if (flags->path && stat(flags->path, &status) == 0 && S_ISFIFO(status.st_mode))
        return tpcd_fail(error, "the configuration came from a pipe, %s", flags->path);
    if (!tpcd_settings_load(settings, flags->path, flags->overrides.item, flags->overrides.count,
                            error))
        return false;
    return !tpcd_settings_need_restart(reloader->at_start, settings, error) &&
           tpcd_gate_check_files(reloader->gate, &settings->node, error) &&
           tpcd_settings_open_files(settings, error);
}

/* On a thread of libuv's. */
static void read_files(uv_work_t *work)
{
    tpcd_reloader *reloader = work->data;
    tpcd_settings settings;
    reloader->loaded = NULL;
    if (!load(reloader, &settings, &reloader->error))
        return;
    reloader->loaded =
        tpcd_config_version_create(&settings, reloader->reloads + 1, &reloader->error);
    if (!reloader->loaded)
        tpcd_settings_close_files(&settings);
}

/* It replaces all that would start with it or after it. */
static void adopt(tpcd_reloader *reloader, tpcd_config_version *version)
{
    tpcd_config_version **kept = reloader->version;
    while (reloader->count > 0 &&
           tpcd_frame_id_compare(kept[reloader->count - 1]->from, version->from) >= 0)
        tpcd_config_version_release(kept[--reloader->count]);
    if (reloader->count == TPCD_KEPT_CONFIG_VERSIONS) {
        tpcd_config_version_release(kept[0]);
        memmove(kept, kept + 1, --reloader->count * sizeof(tpcd_config_version *));
    }
    kept[reloader->count++] = version;
    reloader->reloads++;

    tpcd_log_settings_warnings(&version->settings);
    if (!*version->settings.node.reload_from.text)
        tpcd_log_note("reloaded: the new values hold from the next frame");
    else
        tpcd_log_note("reloaded: the new values hold from run %u frame %" PRIu64 "%s",
                      version->from.run, version->from.frame,
                      tpcd_reloader_pending(reloader) ? "" : ", which has passed");
}

static void on_read(uv_work_t *work, int status)
{
    tpcd_reloader *reloader = work->data;
    (void)status;
    reloader->busy = false;
    if (reloader->loaded) {
        reloader->last_error = (tpcd_error){0};
        adopt(reloader, reloader->loaded);
    } else {
        reloader->last_error = reloader->error;
        reloader->failures++;
        tpcd_log_error("not reloaded, and the old values stay: %s", reloader->error.text);
    }
    if (reloader->asked_again)
        tpcd_reloader_start(reloader);
}

void tpcd_reloader_start(tpcd_reloader *reloader)
{
    reloader->asked_again = reloader->busy;
    if (!reloader->busy)
        reloader->busy = uv_queue_work(reloader->loop, &reloader->work, read_files, on_read) == 0;
}

static size_t position_for(const tpcd_reloader *reloader, tpcd_frame_id frame)
{
    size_t at = reloader->count - 1;
    while (at > 0 && tpcd_frame_id_compare(reloader->version[at]->from, frame) > 0)
        at--;
    return at;
}

tpcd_config_version *tpcd_reloader_version(tpcd_reloader *reloader, tpcd_frame_id frame)
{
    return reloader->version[position_for(reloader, frame)];
}

const tpcd_config_version *tpcd_reloader_in_force(const tpcd_reloader *reloader)
{
    return reloader->version[position_for(reloader, reloader->latest)];
}

bool tpcd_reloader_pending(const tpcd_reloader *reloader)
{
    return position_for(reloader, reloader->latest) + 1 < reloader->count;
}
