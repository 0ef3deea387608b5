/* libtorch's own allocator maps and unmaps every large tensor, so each result pays for its page
 * faults. mimalloc reuses pages, but gives them back only while it is in use. A short-lived thread
 * therefore watches for the frees to stop, and then has it return what it holds. */
#include "loader/allocator.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/memory.h"

enum { ALIGNMENT = 64, IDLE_SECONDS = 1 }; /* libtorch's kernels count on this alignment */

/* Some of libtorch's builds for other processors have a mimalloc of their own. */
#ifdef __x86_64__
enum { LIBTORCH_USES_MALLOC = true };
#else
enum { LIBTORCH_USES_MALLOC = false };
#endif

static struct {
    void *(*malloc_aligned)(size_t size, size_t alignment);
    void (*free)(void *data);
    size_t (*usable_size)(const void *data);
    void (*thread_init)(void);
    void (*collect)(bool force);
} mi;

/* A free moves the state to BUSY, and the watcher moves it down one step each time it wakes. */
enum { UNWATCHED, QUIET, BUSY };
static atomic_int state;

static void *watch(void *unused) {
    for (int seen = BUSY; seen == BUSY; seen = state--)
        sleep(IDLE_SECONDS);
    lock_take(LOCK_ALLOCATOR);
    mi.thread_init();
    mi.collect(true);
    lock_give(LOCK_ALLOCATOR);
    return unused;
}

OUT_OF_LINE static void note_activity(void) {
    if (atomic_exchange(&state, BUSY) != UNWATCHED)
        return;
    /* The watcher must never take a signal that is meant for the host. */
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, watch, NULL) == 0)
        pthread_detach(watcher);
    else
        state = UNWATCHED;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
}

static void forget_watcher(void) { state = UNWATCHED; }

static int64_t counted_size(size_t usable_size) {
    return usable_size > MEMORY_PER_TENSOR ? (int64_t)usable_size : MEMORY_PER_TENSOR;
}

__attribute__((flatten)) static void *allocate(size_t size) {
    /* Blocks whose size is a multiple of the alignment come aligned, on mimalloc's fast path. */
    size_t rounded = (size + ALIGNMENT - 1) & -(size_t)ALIGNMENT;
    void *data = rounded < size ? NULL : mi.malloc_aligned(rounded, ALIGNMENT);
    if (LIKELY(data))
        memory_count_allocation(counted_size(mi.usable_size(data)));
    return data;
}

__attribute__((flatten)) static void release(void *data) {
    if (LIKELY(data))
        memory_count_allocation(-counted_size(mi.usable_size(data)));
    mi.free(data);
    if (UNLIKELY(atomic_load_explicit(&state, memory_order_relaxed) != BUSY))
        note_activity();
}

static bool open_mimalloc(tffi_job *job) {
    const char *choice = getenv("TORCHFFI_ALLOCATOR");
    if (choice && strcmp(choice, "libtorch") == 0)
        return false;
    /* Locally, and by its mi_ names alone: it also exports malloc. A build may have none. */
    void *library =
        dlopen(job_format(job, "%s/libmimalloc.so", paths.home).text, RTLD_NOW | RTLD_LOCAL);
    if (!library || job->status)
        return false;
    *(void **)&mi.malloc_aligned = dlsym(library, "mi_malloc_aligned");
    *(void **)&mi.free = dlsym(library, "mi_free");
    *(void **)&mi.usable_size = dlsym(library, "mi_usable_size");
    *(void **)&mi.thread_init = dlsym(library, "mi_thread_init");
    *(void **)&mi.collect = dlsym(library, "mi_collect");
    pthread_atfork(NULL, NULL, forget_watcher);
    return true;
}

/* ---- Without mimalloc ---------------------------------------------------------------------- */

static void *allocate_from_malloc(size_t size) {
    void *data = NULL;
    if (posix_memalign(&data, ALIGNMENT, size) == 0)
        memory_count_allocation(counted_size(malloc_usable_size(data)));
    return data;
}

static void release_to_malloc(void *data) {
    if (data)
        memory_count_allocation(-counted_size(malloc_usable_size(data)));
    free(data);
}

/* These come in either order, and the second one to come has malloc installed. */
enum { LIBTORCH_KEPT_ITS_OWN = 1, COUNTING_IS_REQUIRED = 2, USES_MALLOC = 3 };
static atomic_int conditions;

static void meet_condition(int condition) {
    if ((atomic_fetch_or(&conditions, condition) ^ condition) == USES_MALLOC)
        bridge.use_allocator(allocate_from_malloc, release_to_malloc);
}

void allocator_install(tffi_job *job, bool is_fresh) {
    if (is_fresh && open_mimalloc(job))
        bridge.use_allocator(allocate, release);
    else if (is_fresh || LIBTORCH_USES_MALLOC)
        meet_condition(LIBTORCH_KEPT_ITS_OWN);
}

/* Without mimalloc, a host with a collector has its tensors counted on their way to malloc, which
 * can free what libtorch's own allocator made. */
EXPORT int32_t tffi_context_set_collector(tffi_context *cx, void (*collect)(int32_t full)) {
    if (!cx)
        return TFFI_ERROR_USAGE;
    cx->settings.collect = collect;
    if (collect)
        meet_condition(COUNTING_IS_REQUIRED);
    return TFFI_OK;
}

const char *allocator_name(void) {
    return mi.free ? "mimalloc" : conditions == USES_MALLOC ? "malloc" : "libtorch";
}
