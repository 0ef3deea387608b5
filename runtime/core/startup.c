/* Start-up: reads Declarations.yaml while libtorch loads, checks one against the other, and fills
 * the registry. */
#include <errno.h>
#include <pthread.h>

#include "call/registry.h"
#include "call/symbols.h"
#include "core/libtorch.h"

#define ADVICE "Write a new one with `torchffi declarations > FILE`, and set TORCHFFI_DECLARATIONS."

atomic_bool runtime_started;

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
static void check_declarations(tffi_job *job, const declarations *read) {
    const schema *unknown = NULL;
    for (const declaration *entry = read->first; entry && !unknown; entry = entry->next)
        if (!symbols_find(entry->schema.name, entry->schema.overload_name))
            unknown = &entry->schema;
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
    if (!job->status && registry_start(job, &read)) {
        thread_guard_exit();
        runtime_started = true;
    } else {
        arena_free(&read.memory);
    }
}

bool runtime_start(tffi_job *job, const tffi_options *options) {
    static const tffi_options defaults = {sizeof defaults};
    if (job->status)
        return false;
    lock_take(LOCK_START);
    if (!runtime_started)
        start(job, options ? options : &defaults);
    lock_give(LOCK_START);
    return !job->status;
}

EXPORT int32_t tffi_abi_version(void) { return TFFI_ABI_VERSION; }

EXPORT int32_t tffi_start(const tffi_options *options, tffi_value *result) {
    frame call;
    tffi_job *job = job_open(&call, NULL, result);
    if (options && options->size < sizeof *options)
        job_fail(job, TFFI_ERROR_USAGE, "the options' `size` must be sizeof(tffi_options)");
    runtime_start(job, options);
    return job_close(job, tffi_none(), result);
}
