/* Maps files, and lists the mappings, so that a save can detect one whose file was truncated. */
#include "mappings.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <sys/stat.h>

struct io_mapping {
    atomic_long references;
    uint8_t *address;
    char *path;
    struct stat file; /* as it was when mapped */
    /* The rest is under the lock. */
    enum { ON_FILE, IN_MEMORY, LOST } state;
    LIST_ENTRY(io_mapping) link;
};

static LIST_HEAD(, io_mapping) mappings;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }
__attribute__((constructor)) static void lock_for_forks(void) {
    pthread_atfork(lock, unlock, unlock);
}

io_mapping *io_mapping_open(tffi_job *job, const char *path, int descriptor, int64_t size) {
    io_mapping *mapping = calloc(1, sizeof *mapping);
    void *address = MAP_FAILED;
    errno = ENOMEM; /* an allocator needn't set it */
    if (mapping && fstat(descriptor, &mapping->file) == 0 && (mapping->path = realpath(path, NULL)))
        address = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
                       descriptor, 0);
    if (address == MAP_FAILED) {
        TFFI_FAIL(job, errno == ENOMEM ? TFFI_ERROR_MEMORY : TFFI_ERROR_FILE,
                  "can't map the file: %s", strerror(errno));
        free(mapping ? mapping->path : NULL);
        free(mapping);
        return NULL;
    }
    mapping->references = 1;
    mapping->address = address;
    mapping->file.st_size = size;
    lock();
    LIST_INSERT_HEAD(&mappings, mapping, link);
    unlock();
    return mapping;
}

void io_mapping_release(void *data) {
    io_mapping *mapping = data;
    if (!mapping || atomic_fetch_sub(&mapping->references, 1) > 1)
        return;
    lock();
    LIST_REMOVE(mapping, link);
    unlock();
    munmap(mapping->address, (size_t)mapping->file.st_size);
    free(mapping->path);
    free(mapping);
}

tffi_value io_mapping_tensor(tffi_job *job, io_mapping *mapping, int64_t offset, int32_t dtype,
                             tffi_value shape) {
    tffi_array array = inspect_array_of_shape(job, shape);
    array.data = mapping->address + offset;
    array.dtype = dtype;
    tffi_value tensor = job->api->wrap(job, &array, io_mapping_release, mapping);
    if (!job->status)
        atomic_fetch_add(&mapping->references, 1);
    return tensor;
}

/* ---- Files that are written in place ------------------------------------------------------- */

/* Whether a mapping is of this file and intact. Truncation marks it lost for good, since what is
 * written there afterwards is not its data. */
static bool is_on(io_mapping *mapping, const struct stat *file) {
    bool is_same = file->st_dev == mapping->file.st_dev && file->st_ino == mapping->file.st_ino;
    if (is_same && mapping->state == ON_FILE && file->st_size < mapping->file.st_size)
        mapping->state = LOST;
    return is_same && mapping->state == ON_FILE;
}

static void check_address(tffi_job *job, uintptr_t address) {
    lock();
    for (io_mapping *each = LIST_FIRST(&mappings); each; each = LIST_NEXT(each, link))
        if (each->state == LOST && address - (uintptr_t)each->address < (size_t)each->file.st_size)
            TFFI_FAIL(job, TFFI_ERROR_FILE,
                      "a tensor lost its data when %s, which it maps, was shortened. Opening a "
                      "file to write does that: save by its path, or load without mmap",
                      each->path);
    unlock();
}

/* The description of a sparse or lazily conjugated tensor doesn't show its memory. */
static void check_value(tffi_job *job, tffi_value value) {
    for (int64_t i = 0; inspect_has_items(value) && i < value.count; i++)
        check_value(job, tffi_named(NULL, value.items[i]));
    if (value.kind != TFFI_TENSOR)
        return;
    tffi_array array = job->api->describe(job, value);
    const char *const *parts = inspect_sparse_parts(array.layout);
    for (; parts && *parts; parts++)
        check_value(job, TFFI_CALL(job, *parts, value));
    if (!array.data && TFFI_CALL(job, "is_conj", value).integer)
        value = TFFI_CALL(job, "_conj", value);
    if (!array.data && TFFI_CALL(job, "is_neg", value).integer)
        value = TFFI_CALL(job, "_neg_view", value);
    check_address(job, (uintptr_t)job->api->describe(job, value).data);
}

void io_mappings_check(tffi_job *job, tffi_value value) {
    bool any_lost = false;
    struct stat file;
    lock();
    for (io_mapping *each = LIST_FIRST(&mappings); each; each = LIST_NEXT(each, link))
        if (each->state != ON_FILE || (stat(each->path, &file) == 0 && !is_on(each, &file)))
            any_lost |= each->state == LOST;
    unlock();
    if (any_lost)
        check_value(job, value);
}

/* The copy takes the mapping's place, so its tensors keep their addresses. */
static bool move_to_memory(io_mapping *mapping) {
    size_t size = (size_t)mapping->file.st_size;
    void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        return false;
    memcpy(copy, mapping->address, size);
    if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, mapping->address) == MAP_FAILED)
        munmap(copy, size);
    else
        mapping->state = IN_MEMORY;
    return mapping->state == IN_MEMORY;
}

void io_mappings_detach(tffi_job *job, int descriptor) {
    struct stat file;
    if (fstat(descriptor, &file) != 0)
        return;
    lock();
    for (io_mapping *each = LIST_FIRST(&mappings); each; each = LIST_NEXT(each, link))
        if (is_on(each, &file) && !move_to_memory(each))
            TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory for a copy of %s", each->path);
    unlock();
}
