/* Start-up: reads Declarations.yaml while libtorch loads, checks one against the other, and fills
 * the registry. */
#include <errno.h>
#include <pthread.h>

#include "call/registry.h"
#include "loader/allocator.h"
#include "loader/elf_symbols.h"
#include "loader/libtorch.h"
#include "loader/plugin.h"

#define ADVICE "Write a new one with `torchffi declarations > FILE`, and set TORCHFFI_DECLARATIONS."

static void *read_declarations(void *data) {
    declarations *read = data;
    FILE *file = fopen(paths.declarations, "re");
    if (!file) {
        snprintf(read->error, sizeof read->error, "%s", strerror(errno));
        return NULL;
    }
    declarations_read(file, read);
    fclose(file);
    return NULL;
}

/* The file has no version, so it is known by its ops. Their schemas are checked at first use. */
static void check_declarations(tffi_job *job, declarations *read) {
    const schema *unknown = NULL;
    for (declaration *entry = read->first; entry && !unknown; entry = entry->next) {
        entry->symbol = symbols_find(entry->schema.name, entry->schema.overload_name);
        unknown = entry->symbol ? NULL : &entry->schema;
    }
    if (unknown)
        job_fail(job, TFFI_ERROR_STARTUP,
                 "%s is for another version: libtorch %s has no %s\n" ADVICE, paths.declarations,
                 bridge.libtorch_version, unknown->text);
    else if (read->count != symbols_count())
        job_fail(job, TFFI_ERROR_STARTUP,
                 "%s is cut short, or is for another version: it declares %d ops, and libtorch %s "
                 "has %d.\n" ADVICE,
                 paths.declarations, (int)read->count, bridge.libtorch_version,
                 (int)symbols_count());
}

static tffi_value build_info(tffi_job *job, const tffi_value *args) {
    (void)args;
    int64_t declared = 0;
    for (const overload *at = registry_first(); at && at->declared; at = at->next_registered)
        declared++;
    return TFFI_RESULTS(job, tffi_string(TORCHFFI_VERSION), tffi_int(TFFI_ABI_VERSION),
                        tffi_string(bridge.libtorch_version), tffi_string(paths.libtorch),
                        tffi_string(paths.bridge), tffi_string(paths.declarations),
                        tffi_int(declared), tffi_string(paths.home), tffi_string(allocator_name()));
}

static const tffi_op_def build_ops[] = {
    {"torchffi::build_info() -> (str version, int abi_version, str libtorch_version, str libtorch, "
     "str bridge, str declarations, int declared_ops, str home, str allocator)",
     build_info,
     "The versions and files in use. `libtorch` is its folder, and `home` is torchffi's own."},
    {NULL},
};

extern const tffi_op_def process_ops[], autocast_ops[], roles_ops[], introspection_ops[];

/* The way into ops/, as `start` is into a plugin. Gives its tables, which end with null. */
const tffi_op_def *const *ops_start(const tffi_api *api);

static bool fill_registry(tffi_job *job, const declarations *read) {
    static const tffi_op_def *const own[] = {
        process_ops, autocast_ops, roles_ops, introspection_ops, loading_ops, build_ops, NULL};
    job_api.define = plugin_define;
    job_api.extend = plugin_extend;
    job_api.open_library = plugin_open_library;
    return registry_start(job, read, own, ops_start(&job_api));
}

static void start(tffi_job *job, const tffi_options *options) {
    if (!libtorch_locate(job, options))
        return;
    static declarations read;
    read = (declarations){0};
    bool from_file = strcmp(paths.declarations, "dispatcher") != 0;
    pthread_t reader;
    bool overlaps = from_file && pthread_create(&reader, NULL, read_declarations, &read) == 0;
    if (libtorch_open(job))
        symbols_load(job, libtorch_library);
    if (overlaps)
        pthread_join(reader, NULL);
    else if (from_file)
        read_declarations(&read);

    if (*read.error)
        job_fail(job, TFFI_ERROR_STARTUP, "can't read %s: %s\n" ADVICE, paths.declarations,
                 read.error);
    if (!job->status && from_file)
        check_declarations(job, &read);
    else if (!job->status)
        symbols_declare(job, &read);
    if (!job->status && fill_registry(job, &read)) {
        thread_guard_exit();
        runtime_started = true;
    } else {
        arena_free(&read.memory);
    }
}

EXPORT int32_t tffi_abi_version(void) { return TFFI_ABI_VERSION; }

EXPORT int32_t tffi_start(const tffi_options *options, tffi_value *result) {
    static const tffi_options defaults = {sizeof defaults};
    frame frame;
    tffi_job *job = job_open(&frame, NULL, result);
    if (options && options->size < sizeof *options)
        job_fail(job, TFFI_ERROR_USAGE, "the options' `size` must be sizeof(tffi_options)");
    lock_take(LOCK_START);
    if (!runtime_started && !job->status)
        start(job, options ? options : &defaults);
    lock_give(LOCK_START);
    return job_close(job, tffi_none(), result);
}
