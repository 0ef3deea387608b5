/* Opens a native library: first in a forked child, then for real.
 *
 * A library's initialisers run inside dlopen, where no failure can be caught. They abort the
 * process if they register a namespace or an op a second time, and may crash if they were built
 * for another libtorch. Only running them tells, so a child tries first. */
#include "loader/plugin_library.h"

#include "loader/elf_shim.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* A library, and those it may count on because Python's `import torch` loads them. */
typedef struct request {
    const char *path, *libtorch, *libtorch_python;
    const char *libpython; /* null if the host is a Python, or none was found */
} request;

/* ---- Loading ------------------------------------------------------------------------------- */

static const char *existing(tffi_value path) {
    return path.text && access(path.text, F_OK) == 0 ? path.text : NULL;
}

/* The library of the Python whose site-packages hold `path`. It only lends its symbols: no
 * interpreter starts. A venv has none of its own, but its `python` links to the one that does. */
static const char *libpython_of(tffi_job *job, const char *path) {
    const char *folder = strstr(path, "/python3.");
    for (const char *later = folder; later; later = strstr(later + 1, "/python3."))
        folder = later;
    if (!folder)
        return NULL;
    int length = (int)(folder - path);
    const char *name =
        job->api->format(job, "lib%.*s.so.1.0", (int)strcspn(folder + 1, "/"), folder + 1).text;
    const char *link = job->api->format(job, "%.*s/../bin/python", length, path).text;
    char python[PATH_MAX];
    if (job->status)
        return NULL;
    const char *found = existing(job->api->format(job, "%.*s/%s", length, path, name));
    if (!found && realpath(link, python)) {
        length = (int)(strrchr(python, '/') - python);
        found = existing(job->api->format(job, "%.*s/../lib/%s", length, python, name));
    }
    return found ? found : name; /* the loader's own search may still find it */
}

/* An extension outside any environment was built for libtorch's. Conda keeps that libtorch outside
 * site-packages, beside libpython3.so, which depends on the real library. */
static const char *find_libpython(tffi_job *job, const char *path, const char *libtorch) {
    const char *found = libpython_of(job, path);
    if (!found)
        found = libpython_of(job, libtorch);
    return found ? found : existing(job->api->format(job, "%s/libpython3.so", libtorch));
}

/* Returns null, or why it failed. A failed attempt runs none of the library's code. */
static const char *load(const request *library) {
    if (dlopen(library->path, RTLD_NOW | RTLD_LOCAL))
        return NULL;
    const char *paths[5] = {library->path, library->libtorch};
    const char *error = shim_open(paths);
    size_t count = 2;
    if (error && strstr(error, "libtorch_python.so") && library->libtorch_python) {
        paths[count++] = library->libtorch_python;
        error = shim_open(paths);
    }
    if (error && strstr(error, "Py") && library->libpython) {
        paths[count] = library->libpython;
        error = shim_open(paths);
    }
    return error;
}

/* ---- The trial ----------------------------------------------------------------------------- */

enum { TRIAL_SECONDS = 20 };

/* Shared with the child, because a host may ignore or reap its children's exit statuses. */
static volatile sig_atomic_t *survived;

static void pass_trial(int signal_number) {
    (void)signal_number;
    *survived = true;
    _exit(0);
}

static void fail_trial(void) { _exit(1); }

/* None of the host's signal or exit handlers may run here. The child can hang on a lock that
 * another thread held at the fork, which says nothing against the library. */
static void run_trial(const request *library, int output) {
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, number == SIGALRM ? pass_trial : SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_DUMPABLE, 0);
    (void)atexit(fail_trial);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    alarm(TRIAL_SECONDS);
    load(library);
    pass_trial(0);
}

/* What the child printed as it died: the first line of an uncaught exception, if there is one. */
static const char *last_words(tffi_job *job, int output, int status) {
    char text[4096] = "";
    ssize_t length = pread(output, text, sizeof text - 1, 0);
    const char *what = length > 0 ? strstr(text, "what():") : NULL;
    const char *words = what ? what + strlen("what():") : text;
    words += strspn(words, " \n");
    if (!*words)
        words = WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it calls exit";
    return job->api->format(job, "%.*s", (int)strcspn(words, "\n"), words).text;
}

/* Null if loading left the child alive, whether it worked or not. */
static const char *try_in_child(tffi_job *job, const request *library) {
    const char *death = NULL;
    int output = memfd_create("torchffi-trial", MFD_CLOEXEC), status = 0;
    void *page =
        mmap(NULL, sizeof *survived, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    survived = page;
    pid_t child = output >= 0 && page != MAP_FAILED ? fork() : -1;
    if (child == 0)
        run_trial(library, output);
    if (child < 0)
        TFFI_FAIL(job, TFFI_ERROR_PLUGIN, "can't fork to try %s: %s", library->path,
                  strerror(errno));
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (child > 0 && !*survived)
        death = last_words(job, output, status);
    if (page != MAP_FAILED)
        munmap(page, sizeof *survived);
    if (output >= 0)
        close(output);
    return death;
}

void *library_open(tffi_job *job, const char *path, const char *libtorch) {
    void *handle = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    if (handle)
        return handle;
    request library = {path, job->api->format(job, "%s/libtorch.so", libtorch).text,
                       existing(job->api->format(job, "%s/libtorch_python.so", libtorch)), NULL};
    if (!dlsym(RTLD_DEFAULT, "Py_IsInitialized"))
        library.libpython = find_libpython(job, path, libtorch);
    /* A child forked in the middle of another thread's dlopen can die for that alone. */
    const char *death =
        job->status || !try_in_child(job, &library) ? NULL : try_in_child(job, &library);
    if (death)
        TFFI_FAIL(job, TFFI_ERROR_PLUGIN, "loading %s would end the process: %s", path, death);
    if (job->status)
        return NULL;
    const char *error = load(&library);
    if (error) {
        TFFI_FAIL(job, TFFI_ERROR_PLUGIN, "can't load %s: %s", path, error);
        return NULL;
    }
    return dlopen(path, RTLD_NOW | RTLD_NOLOAD);
}
