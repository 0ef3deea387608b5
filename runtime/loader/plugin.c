/* Finds a plugin or an extension, opens it, and runs a plugin's entry point. */
#include "loader/plugin.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "call/registry.h"
#include "loader/plugin_library.h"
#include "loader/plugin_ops.h"

typedef struct loaded {
    struct loaded *next;
    char path[];
} loaded;

/* A plugin whose entry point is running, and what it has asked for so far. */
typedef struct starting {
    const tffi_plugin *plugin;
    tffi_job *job;
    plugin_tables tables;
    struct starting *outer;
} starting;

static loaded *first_loaded; /* under registry_lock_libraries */
static _Thread_local starting *innermost;

/* ---- Finding and opening ------------------------------------------------------------------- */

static const char *find_by_name(tffi_job *job, const char *name) {
    const char *extra = secure_getenv("TORCHFFI_PLUGIN_PATH");
    for (const char *folder = extra; folder && *folder; folder += *folder == ':') {
        int length = (int)strcspn(folder, ":");
        const char *path = job_format(job, "%.*s/%s.so", length, folder, name).text;
        if (*folder == '/' && access(path, F_OK) == 0)
            return path;
        folder += length;
    }
    const char *path = job_format(job, "%s/plugins/%s.so", paths.home, name).text;
    if (access(path, F_OK) != 0)
        job_fail(job, TFFI_ERROR_PLUGIN,
                 "no plugin is named '%s', in %s/plugins or in an absolute folder of "
                 "TORCHFFI_PLUGIN_PATH. To give a path, put a slash in it.",
                 name, paths.home);
    return path;
}

/* The real path of a regular file, or null. */
static const char *resolve(tffi_job *job, const char *given) {
    char path[PATH_MAX];
    struct stat file;
    if (!realpath(given, path) || stat(path, &file) != 0)
        job_fail(job, TFFI_ERROR_PLUGIN, "can't load %s: %s", given, strerror(errno));
    else if (!S_ISREG(file.st_mode))
        job_fail(job, TFFI_ERROR_PLUGIN, "can't load %s: it isn't a regular file", given);
    return job->status ? NULL : job_format(job, "%s", path).text;
}

/* ---- The entry point ----------------------------------------------------------------------- */

static starting *starting_of(tffi_job *job, const char *function, const void *argument) {
    if (!innermost || innermost->job != job)
        job_fail(job, TFFI_ERROR_USAGE, "only a plugin's `start` may call `%s`", function);
    return job_given(job, argument, function) ? innermost : NULL;
}

/* A table ends at an entry whose first field, a string, is null. Its entries join those before
 * them, so that all can be registered at once. */
static void append(tffi_job *job, plugin_list *list, const char *table, int64_t item_size) {
    int64_t count = 0;
    while (*(const char *const *)(table + count * item_size))
        count++;
    char *items = realloc(list->items, (size_t)((list->count + count + 1) * item_size));
    if (!items) {
        job_out_of_memory(job);
        return;
    }
    memcpy(items + list->count * item_size, table, (size_t)(count * item_size));
    *list = (plugin_list){items, list->count + count};
}

void plugin_define(tffi_job *job, const tffi_op_def *table) {
    starting *plugin = starting_of(job, "define", table);
    if (plugin)
        append(job, &plugin->tables.defs, (const char *)table, sizeof *table);
}

void plugin_extend(tffi_job *job, const tffi_op_extras *table) {
    starting *plugin = starting_of(job, "extend", table);
    if (plugin)
        append(job, &plugin->tables.extras, (const char *)table, sizeof *table);
}

void plugin_open_library(tffi_job *job, const char *path) {
    path = starting_of(job, "open_library", path) ? resolve(job, path) : NULL;
    if (path && library_open(job, path, paths.libtorch))
        plugin_ops_guard_new(job);
}

static void start(tffi_job *job, const tffi_plugin *plugin) {
    if (plugin->abi_version > TFFI_ABI_VERSION || plugin->api_size > sizeof(tffi_api))
        job_fail(job, TFFI_ERROR_PLUGIN,
                 "it needs a newer torchffi, with ABI version %d and a table of %u bytes. This one "
                 "has version %d and %zu bytes",
                 plugin->abi_version, plugin->api_size, TFFI_ABI_VERSION, sizeof(tffi_api));
    else if (!plugin->start)
        job_fail(job, TFFI_ERROR_PLUGIN, "its `start` is a null pointer");
    for (const starting *outer = innermost; outer; outer = outer->outer)
        if (outer->plugin == plugin)
            job_fail(job, TFFI_ERROR_PLUGIN, "it loads itself while it starts");
    if (job->status || !plugin->start)
        return;

    frame frame;
    tffi_value result;
    starting self = {plugin, job_open(&frame, job_context(job), &result), .outer = innermost};
    innermost = &self;
    plugin->start(self.job);
    innermost = self.outer;
    job_take(job, job_close(self.job, tffi_none(), &result), &result);
    plugin_ops_register(job, &self.tables);
    free(self.tables.defs.items);
    free(self.tables.extras.items);
}

/* ---- Loading ------------------------------------------------------------------------------- */

static void open_and_start(tffi_job *job, const char *path) {
    /* With the registry up to date, what is new in the dispatcher afterwards is this library's. */
    void *library = registry_sync(job) ? library_open(job, path, paths.libtorch) : NULL;
    if (!library)
        return;
    bool adds_ops = plugin_ops_guard_new(job);
    const tffi_plugin *plugin = dlsym(library, "tffi_plugin_entry");
    if (plugin)
        start(job, plugin);
    else if (!adds_ops && !dlsym(library, "aoti_torch_dtype_float32")) /* any libtorch has it */
        job_fail(job, TFFI_ERROR_PLUGIN,
                 "it is no plugin, having no tffi_plugin_entry, and no extension of libtorch");
    registry_sync(job);
    if (job->status && job->status != TFFI_ERROR_MEMORY) {
        tffi_value cause = job_recover(job);
        job_fail(job, TFFI_ERROR_PLUGIN, "can't load %s: %s", path, cause.text);
    }
}

static void load_once(tffi_job *job, const char *path) {
    for (const loaded *entry = first_loaded; entry; entry = entry->next)
        if (strcmp(entry->path, path) == 0)
            return;
    loaded *fresh = calloc(1, sizeof *fresh + strlen(path) + 1), **last = &first_loaded;
    if (fresh)
        open_and_start(job, path);
    else
        job_out_of_memory(job);
    if (!fresh || job->status) {
        free(fresh);
        return;
    }
    stpcpy(fresh->path, path);
    while (*last)
        last = &(*last)->next;
    *last = fresh;
}

static tffi_value load_plugin(tffi_job *job, const tffi_value *args) {
    const char *name = args[0].text;
    if (args[0].count >= PATH_MAX)
        return job_fail(job, TFFI_ERROR_LIMIT, "a plugin's name is longer than %d bytes",
                        PATH_MAX - 1);
    if (strlen(name) != (size_t)args[0].count)
        return job_fail(job, TFFI_ERROR_VALUE, "a plugin's name can't hold a NUL");
    const char *path = resolve(job, strchr(name, '/') ? name : find_by_name(job, name));
    if (path) {
        registry_lock_libraries();
        load_once(job, path);
        registry_unlock_libraries();
    }
    return tffi_none();
}

static tffi_value list_plugins(tffi_job *job, const tffi_value *args) {
    (void)args;
    registry_lock_libraries();
    int64_t count = 0;
    for (const loaded *entry = first_loaded; entry; entry = entry->next)
        count++;
    tffi_value *items = job_allocate(job, count, sizeof *items), *next = items;
    for (const loaded *entry = first_loaded; entry && items; entry = entry->next)
        *next++ = tffi_string(entry->path);
    registry_unlock_libraries();
    return tffi_list(items, count);
}

EXPORT int32_t tffi_plugin_load(tffi_context *cx, const char *name, tffi_value *result) {
    frame frame;
    tffi_job *job = job_open(&frame, cx, result);
    if (job_given(job, name, "name"))
        TFFI_CALL(job, "torchffi::load_plugin", tffi_string(name));
    return job_close(job, tffi_none(), result);
}

const tffi_op_def loading_ops[] = {
    {"torchffi::load_plugin(str name) -> ()", load_plugin,
     "Loads a plugin by name, or a plugin or libtorch extension by a path that holds a slash."},
    {"torchffi::plugins() -> str[]", list_plugins,
     "The paths of the plugins and extensions loaded so far."},
    {NULL},
};
