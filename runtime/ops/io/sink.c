/* Writes files so that a failed or killed save leaves the old one whole, and writes to memory. */
#include "sink.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static void fail_with_errno(tffi_job *job) {
    int32_t status = errno == ENOMEM ? TFFI_ERROR_MEMORY : TFFI_ERROR_FILE;
    TFFI_FAIL(job, status, "can't write the file: %s", strerror(errno));
}

void io_write(tffi_job *job, FILE *stream, const void *bytes, int64_t size) {
    if (!job->status && size && fwrite(bytes, 1, (size_t)size, stream) != (size_t)size)
        fail_with_errno(job);
}

static tffi_value write_for_bridge(tffi_job *job, const tffi_value *args) {
    io_write(job, job->data, args[0].data, args[0].count);
    return tffi_none();
}

tffi_value io_stream_function(tffi_job *job, FILE *stream) {
    return job->api->function_new(job, write_for_bridge, NULL, stream);
}

tffi_value io_write_bytes(tffi_job *job, io_writer write, const void *data) {
    char *buffer = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&buffer, &size);
    if (!stream)
        return TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
    write(job, stream, data);
    if (fclose(stream) != 0 || !buffer)
        TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
    return job->api->take_bytes(job, buffer, (int64_t)size);
}

/* A name in the same folder, since a rename is atomic only within one file system. */
static const char *temporary_path(tffi_job *job, const char *path) {
    uint64_t tag = 0;
    if (getrandom(&tag, sizeof tag, 0) < 0)
        fail_with_errno(job);
    return io_sibling_path(job, path, job->api->format(job, ".torchffi-%016lx.partial", tag).text)
        .text;
}

/* Only root may give a file away, and only a group's members may give one to that group. */
static bool copy_permissions(int temporary, const struct stat *old) {
    (void)(fchown(temporary, old->st_uid, old->st_gid) == 0 ||
           fchown(temporary, -1, old->st_gid) == 0);
    return fchmod(temporary, old->st_mode & ACCESSPERMS) == 0;
}

/* Where a file that doesn't exist yet belongs: at its path, or where the links from there end. */
static const char *follow_links(tffi_job *job, const char *path) {
    char target[PATH_MAX];
    ssize_t length = job->status ? -1 : readlink(path, target, sizeof target - 1);
    if (length < 0)
        return path;
    target[length] = '\0';
    return follow_links(job, io_sibling_path(job, *target == '/' ? "" : path, target).text);
}

/* `old` describes the file at `path`, or is null if there is none. */
static void replace(tffi_job *job, const char *path, const struct stat *old, io_writer write,
                    const void *data) {
    const char *temporary = temporary_path(job, path);
    FILE *stream = job->status ? NULL : fopen(temporary, "wxe");
    if (!stream) {
        fail_with_errno(job);
        return;
    }
    if (old && !copy_permissions(fileno(stream), old))
        fail_with_errno(job);
    write(job, stream, data);
    if (!job->status && (fflush(stream) != 0 || fsync(fileno(stream)) != 0))
        fail_with_errno(job);
    if (fclose(stream) != 0 || (!job->status && rename(temporary, path) != 0))
        fail_with_errno(job);
    if (job->status)
        unlink(temporary);
}

void io_write_file(tffi_job *job, tffi_value path, io_writer write, const void *data) {
    const char *name = io_path(job, path);
    if (!name)
        return;
    /* A rename would replace a link, a device or a read-only file, where a write would not. */
    char target[PATH_MAX];
    struct stat old;
    bool exists = stat(name, &old) == 0;
    if (!exists && errno == ENOENT)
        replace(job, follow_links(job, name), NULL, write, data);
    else if (exists && !S_ISREG(old.st_mode))
        TFFI_FAIL(job, TFFI_ERROR_FILE, "this is not a regular file");
    else if (!exists || access(name, W_OK) != 0 || !realpath(name, target))
        fail_with_errno(job);
    else
        replace(job, target, &old, write, data);
    io_prefix_error(job, name);
}
