/* Tells the formats of weight files apart by their content. */
#include "formats.h"

enum { OPENING_SIZE = 32 };

/* The number that opens the older format of torch.save, as a pickle spells it. */
static const char legacy_magic[] = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static int byte_order_mark_size(const char *text) { return starts_with(text, "\xef\xbb\xbf") * 3; }

io_format io_recognise(tffi_job *job, const io_source *source) {
    char opening[OPENING_SIZE + 1] = {0};
    int64_t size = source->size < OPENING_SIZE ? source->size : OPENING_SIZE;
    if (!io_source_read(job, source, 0, size, opening))
        return IO_UNKNOWN;
    const char *text = opening + byte_order_mark_size(opening);
    text += strspn(text, " \t\r\n");

    /* A safetensors file opens with its header's length, whose low bytes can look like any other
     * format. Its high bytes are zero, which is never so in JSON. */
    if (*text == '{' && strlen(opening) == (size_t)size)
        return IO_SHARD_INDEX;
    if (opening[8] == '{')
        return IO_SAFETENSORS;
    if (starts_with(opening, "PK\3\4"))
        return IO_ZIP;
    if (memmem(opening, OPENING_SIZE, legacy_magic, sizeof legacy_magic - 1))
        return IO_LEGACY;

    if (size <= 8)
        IO_CORRUPT(job, "cut short: it has only %ld bytes", size);
    else if (starts_with(text, "version https://git-lfs"))
        IO_CORRUPT(job, "this is a Git LFS pointer: fetch the weights with `git lfs pull`");
    else
        IO_CORRUPT(job, "this is neither safetensors nor a file from torch.save or libtorch");
    return IO_UNKNOWN;
}

tffi_value io_read_weights(tffi_job *job, const io_source *source, const void *unused) {
    (void)unused;
    switch (io_recognise(job, source)) {
    case IO_SAFETENSORS:
        return safetensors_read(job, source);
    case IO_ZIP:
        return zip_read(job, source);
    case IO_LEGACY:
        return legacy_read(job, source);
    default:
        return IO_CORRUPT(job, "this is JSON, not weights");
    }
}

json_t *io_read_json(tffi_job *job, const io_source *source, int64_t offset, uint64_t size) {
    if (size > IO_MAX_HEADER)
        TFFI_FAIL(job, TFFI_ERROR_LIMIT, "its header of %lu bytes is past the limit of %d", size,
                  IO_MAX_HEADER);
    const char *text = (const char *)io_source_view(job, source, offset, (int64_t)size);
    if (!text)
        return NULL;
    int skipped = size >= 3 ? byte_order_mark_size(text) : 0;
    json_error_t error;
    json_t *json = json_loadb(text + skipped, size - (size_t)skipped,
                              JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    if (!json)
        IO_CORRUPT(job, "its JSON is invalid at byte %d: %s", error.position, error.text);
    else if (!json_is_object(json))
        IO_CORRUPT(job, "its JSON is not an object");
    return io_own_json(job, json);
}
