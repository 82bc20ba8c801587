#include "lib/instance.h"

#include <locale.h>
#include <stdlib.h>

#include "core/cpu/cpu.h"
#include "gpu/vetted.h"
#include "proto/config/host_limits.h"

const char *tpcd_version(void)
{
    return TPCD_VERSION;
}

/* The host's locale may have a decimal comma. */
bool tpcd_load_host_settings(tpcd_settings *settings, const char *path,
                             const char *const *overrides, tpcd_error *error)
{
    size_t count = 0;
    while (overrides && overrides[count])
        count++;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return TPCD_FAIL_NO_MEMORY(error, "a locale");
    locale_t hosts = uselocale(plain);
    const bool loaded = tpcd_settings_load(settings, path, overrides, count, error) &&
                        tpcd_settings_open_files(settings, error);
    uselocale(hosts);
    freelocale(plain);
    return loaded;
}

bool tpcd_choose_threads(int requested, int *threads, tpcd_error *error)
{
    if (requested < 0 || requested > TPCD_MAX_THREADS)
        return tpcd_fail(error, "threads is %d, outside 0 to %d", requested, TPCD_MAX_THREADS);
    *threads = requested ? requested : tpcd_host_cpus("");
    *threads = TPCD_MIN(*threads, TPCD_MAX_THREADS);
    return true;
}

static tpcd_backend *open_backend(tpcd_reco *reco, const char *name, int threads)
{
    if (strcmp(name, "cuda") == 0)
        return tpcd_gpu_create(threads, &reco->error);
    const bool automatic = strcmp(name, "auto") == 0;
    if (!automatic && strcmp(name, "cpu") != 0) {
        tpcd_fail(&reco->error, "the back end is \"%.40s\", and not auto, cpu or cuda", name);
        return NULL;
    }
    tpcd_backend *cpu = tpcd_cpu_create(threads, 0, &reco->error);
    if (!cpu || !automatic)
        return cpu;
    tpcd_error cause;
    tpcd_backend *gpu = tpcd_vetted_gpu(cpu, &cause);
    if (gpu)
        cpu->ops->destroy(cpu);
    else if (cause.code != TPCD_ERROR_NO_GPU)
        tpcd_warn(&reco->settings.warnings, "using the CPU: %s", cause.text);
    return gpu ? gpu : cpu;
}

static bool start(tpcd_reco *reco, const char *backend, int threads)
{
    if (!tpcd_choose_threads(threads, &threads, &reco->error) ||
        !tpcd_settings_sectors_off(&reco->settings, reco->sectors_off, &reco->error))
        return false;
    reco->backend = open_backend(reco, backend, threads);
    if (reco->backend)
        reco->pipeline = tpcd_pipeline_create(reco->backend, &reco->settings.config, &reco->error);
    return reco->pipeline != NULL;
}

tpcd_reco *tpcd_reco_create(const char *config_path, const char *const *settings, int threads,
                            char *error, size_t error_size)
{
    return tpcd_reco_create_on("cpu", config_path, settings, threads, error, error_size);
}

tpcd_reco *tpcd_reco_create_on(const char *backend, const char *config_path,
                               const char *const *settings, int threads, char *error,
                               size_t error_size)
{
    tpcd_reco *reco = calloc(1, sizeof *reco);
    const bool loaded =
        reco && tpcd_load_host_settings(&reco->settings, config_path, settings, &reco->error);
    if (loaded && start(reco, backend ? backend : "cpu", threads))
        return reco;
    if (error)
        snprintf(error, error_size, "%s", reco ? reco->error.text : "out of memory");
    if (loaded)
        tpcd_reco_destroy(reco);
    else
        free(reco);
    return NULL;
}

void tpcd_reco_destroy(tpcd_reco *reco)
{
    if (!reco)
        return;
    tpcd_reco_end_frame(reco);
    tpcd_reco_end_stream(reco);
    tpcd_pipeline_destroy(reco->pipeline);
    if (reco->backend)
        reco->backend->ops->destroy(reco->backend);
    tpcd_settings_close_files(&reco->settings);
    free(reco);
}

bool tpcd_reco_uses_gpu(const tpcd_reco *reco)
{
    return !reco->backend->host_is_device;
}

bool tpcd_reco_has_columns(tpcd_reco *reco)
{
    const tpcd_output output = reco->settings.config.output;
    return !tpcd_reco_uses_gpu(reco) ||
           (output.messages & TPCD_OUTPUT_CLUSTERS && tpcd_output_has_lists(output)) ||
           tpcd_fail(&reco->error, "the columns have stayed on the GPU: they need clusters and "
                                   "tracks in output.messages, and output.cluster_lists");
}

const char *tpcd_reco_error(const tpcd_reco *reco)
{
    return reco->error.text;
}

const char *tpcd_reco_warning(const tpcd_reco *reco, size_t index)
{
    return tpcd_warning_at(&reco->settings.warnings, index);
}

const char *tpcd_reco_file(tpcd_reco *reco, size_t index)
{
    return tpcd_settings_file_at(&reco->settings, index, &reco->file) ? reco->file.path : NULL;
}

uint32_t tpcd_reco_sectors(const tpcd_reco *reco)
{
    return (uint32_t)tpcd_config_sectors(&reco->settings.config);
}
