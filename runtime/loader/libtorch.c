/* Finding and opening libtorch and its bridge.
 *
 * A bridge's folder has all that belongs to one libtorch: bridge.so, Declarations.yaml, a copy of
 * that libtorch's version.h, and a link named libtorch to its libraries.
 */
#include "loader/libtorch.h"

#include <dlfcn.h>
#include <libgen.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/objects.h"
#include "core/values.h"
#include "loader/allocator.h"

#define CPU_LIBRARY "libtorch_cpu.so"

/* ---- Paths --------------------------------------------------------------------------------- */

static const char *beside(tffi_job *job, const char *file, const char *name) {
    char *copy = (char *)job_format(job, "%s", file).text;
    return job_format(job, "%s/%s", job->status ? "" : dirname(copy), name).text;
}

static const char *choose(const char *option, const char *variable, const char *installed) {
    const char *set = getenv(variable);
    return option ? option : set && *set ? set : installed;
}

/* Absolute and without links if the file exists, and else as given, for the error to come. */
static void settle(char path[PATH_MAX], const char *given) {
    if (!realpath(given, path))
        snprintf(path, PATH_MAX, "%s", given);
}

static char own_path[PATH_MAX];

/* At once, since the loader's path may be relative and the host may change folder. */
__attribute__((constructor)) static void find_own_path(void) {
    Dl_info self;
    dladdr(own_path, &self);
    settle(own_path, self.dli_fname);
}

/* A process can hold only one libtorch. Null if it has none yet. */
static const char *loaded_libtorch(void) {
    struct link_map *map;
    void *library = dlopen(CPU_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
    return library && dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) == 0 ? map->l_name : NULL;
}

bool libtorch_locate(tffi_job *job, const tffi_options *options) {
    if (!libtorch_library) {
        settle(paths.home, beside(job, own_path, "torchffi"));
        const char *installed = job_format(job, "%s/bridge.so", paths.home).text;
        settle(paths.bridge, choose(options->bridge, "TORCHFFI_BRIDGE", installed));

        const char *loaded = loaded_libtorch();
        const char *folder =
            choose(options->libtorch, "TORCHFFI_LIBTORCH", beside(job, paths.bridge, "libtorch"));
        settle(paths.libtorch, loaded ? loaded : job_format(job, "%s/" CPU_LIBRARY, folder).text);
        char *last = strrchr(paths.libtorch, '/');
        if (last)
            *last = '\0';
    }
    snprintf(paths.declarations, PATH_MAX, "%s",
             choose(options->declarations, "TORCHFFI_DECLARATIONS",
                    beside(job, paths.bridge, "Declarations.yaml")));
    return !job->status;
}

/* ---- Versions ------------------------------------------------------------------------------ */

/* "2.13.0" from one of libtorch's version headers, or null. libtorch has no C function for it, and
 * another version's bridge must be refused before its static constructors run. */
static const char *read_version(tffi_job *job, const char *path) {
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    static const char *const formats[] = {"#define TORCH_VERSION_MAJOR %7[0-9]",
                                          "#define TORCH_VERSION_MINOR %7[0-9]",
                                          "#define TORCH_VERSION_PATCH %7[0-9]"};
    char line[256], parts[3][8] = {""};
    while (fgets(line, sizeof line, file))
        for (int i = 0; i < 3; i++)
            sscanf(line, formats[i], parts[i]);
    fclose(file);
    return *parts[0] ? job_format(job, "%s.%s.%s", parts[0], parts[1], parts[2]).text : NULL;
}

static const char *libtorch_version(tffi_job *job) {
    static const char *const headers[] = {"headeronly", "csrc/api/include/torch"};
    const char *version = NULL;
    for (int i = 0; i < 2 && !version; i++)
        version = read_version(
            job,
            job_format(job, "%s/../include/torch/%s/version.h", paths.libtorch, headers[i]).text);
    return version;
}

static bool refuse_bridge(tffi_job *job, const char *cause) {
    job_fail(
        job, TFFI_ERROR_STARTUP,
        "the bridge %s %s.\nBuild one for the libtorch in %s, from torchffi's source:\n"
        "    make bridge LIBTORCH='%s' BRIDGE=FOLDER\nand set TORCHFFI_BRIDGE=FOLDER/bridge.so",
        paths.bridge, cause, paths.libtorch, paths.libtorch);
    return false;
}

static bool check_versions(tffi_job *job) {
    const char *built_for = read_version(job, beside(job, paths.bridge, "version.h"));
    const char *found = libtorch_version(job);
    if (!built_for || !found || strcmp(built_for, found) == 0)
        return !job->status;
    return refuse_bridge(
        job, job_format(job, "was built for libtorch %s, but this is libtorch %s", built_for, found)
                 .text);
}

/* ---- Opening ------------------------------------------------------------------------------- */

/* Whether the program, or something preloaded, has taken a symbol over from this system library. */
static bool is_interposed(const char *symbol, const char *library) {
    Dl_info owner;
    void *address = dlsym(RTLD_DEFAULT, symbol);
    return address && dladdr(address, &owner) && !strstr(owner.dli_fname, library);
}

/* Opening libtorch locally hides its BLAS from the host. If the host's own is global, as R's is,
 * libtorch would bind to that one unless it looks in its own libraries first. Looking there first
 * is safe only if it finds the same allocator and variables as the rest of the process uses. */
static int binding_mode(void) {
    bool deep = dlsym(RTLD_DEFAULT, "sgemm_") && !is_interposed("malloc", "libc.so") &&
                !is_interposed("environ", "libc.so") && !is_interposed("_Znwm", "libstdc++") &&
                !is_interposed("_ZSt4cout", "libstdc++") &&
                !is_interposed("_ZSt4cerr", "libstdc++");
    return RTLD_LAZY | RTLD_LOCAL | (deep ? RTLD_DEEPBIND : 0);
}

static void *open_library(tffi_job *job, const char *name) {
    const char *path = job_format(job, "%s/%s", paths.libtorch, name).text;
    void *library = job->status ? NULL : dlopen(path, binding_mode());
    if (library || job->status)
        return library;
    const char *cause = dlerror();
    const char *advice = "Set TORCHFFI_LIBTORCH to the folder that holds " CPU_LIBRARY ".";
    if (strstr(cause, "GLIBCXX_") || strstr(cause, "CXXABI_"))
        advice = job_format(job,
                            "This program has loaded an older libstdc++ than libtorch needs. "
                            "Start it with LD_PRELOAD='%s/libstdc++.so.6'.",
                            paths.libtorch)
                     .text;
    job_fail(job, TFFI_ERROR_STARTUP, "libtorch won't load from %s: %s\n%s", paths.libtorch, cause,
             advice);
    return NULL;
}

static void **pin_tensor(tffi_job *job, const tffi_value *value) {
    slot *pinned = job_pin(job, value, TFFI_TENSOR);
    return pinned ? &pinned->pointer : NULL;
}

static tffi_value adopt(tffi_job *job, void *tensor) { return job_adopt(job, tensor, NULL); }

static bool open_bridge(tffi_job *job) {
    static const bridge_host host = {pin_tensor,    adopt,   values_code,
                                     objects_class, job_run, tffi_release};
    void *library = dlopen(paths.bridge, RTLD_NOW | RTLD_LOCAL);
    const bridge_table *(*entry)(const bridge_host *) = NULL;
    if (library)
        *(void **)&entry = dlsym(library, "tffi_bridge_open");
    if (!entry)
        return refuse_bridge(job, job_format(job, "won't load: %s", dlerror()).text);
    const bridge_table *table = entry(&host);
    if (strcmp(table->version, TORCHFFI_VERSION) != 0)
        return refuse_bridge(
            job, job_format(job, "belongs to torchffi %s, but this is torchffi " TORCHFFI_VERSION,
                            table->version)
                     .text);
    bridge = *table;
    return true;
}

bool libtorch_open(tffi_job *job) {
    if (libtorch_library)
        return true;
    if (access(paths.bridge, R_OK) != 0) {
        job_fail(job, TFFI_ERROR_STARTUP, "can't read the bridge %s: %m.\nCheck TORCHFFI_BRIDGE.",
                 paths.bridge);
        return false;
    }
    bool is_first = !loaded_libtorch();
    void *library = check_versions(job) ? open_library(job, CPU_LIBRARY) : NULL;
    /* Nothing refers to the CUDA library, which only registers its kernels. */
    if (access(job_format(job, "%s/libtorch_cuda.so", paths.libtorch).text, F_OK) == 0)
        open_library(job, "libtorch_cuda.so");
    if (job->status || !open_bridge(job))
        return false;
    libtorch_library = library;
    allocator_install(job, is_first);
    return !job->status;
}
