/* Tells the formats of weight files apart by their content. */
#include "formats.h"

#include "json.h"

enum { HEAD_SIZE = 32 };

/* The magic number of torch.save's legacy format, as pickled from protocol 2 on, and before. */
static const char legacy_magic[] = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
static const char legacy_magic_line[] = "L119547037146038801333356L\n";

#define BLANKS " \t\r\n"

/* The header's length comes first, and its low bytes can look like any other format. */
static bool is_safetensors(const char *head) {
    return memcmp(head + 4, "\0\0\0\0", 4) == 0 && strspn(head + 8, "{" BLANKS) > 0;
}

static bool is_ascii_text(const char *text) {
    while ((*text >= ' ' && *text <= '~') || strspn(text, BLANKS) > 0)
        text++;
    return *text == '\0';
}

io_format io_recognise(tffi_job *job, const io_source *source) {
    char head[HEAD_SIZE + 1] = {0};
    int64_t size = source->size < HEAD_SIZE ? source->size : HEAD_SIZE;
    if (!io_source_read(job, source, 0, size, head))
        return IO_UNKNOWN;
    const char *text = io_skip_byte_order_mark(head);
    text += strspn(text, BLANKS);
    bool has_nul = strlen(head) < (size_t)size;

    if (is_safetensors(head))
        return IO_SAFETENSORS;
    if (*text == '{' && !has_nul)
        return IO_SHARD_INDEX;
    if (inspect_starts_with(head, "PK\3\4"))
        return IO_ZIP;
    if (memmem(head, HEAD_SIZE, legacy_magic, sizeof legacy_magic - 1) ||
        inspect_starts_with(head, legacy_magic_line))
        return IO_LEGACY;

    if (size <= 8)
        IO_CORRUPT(job, "cut short: it has only %ld bytes", size);
    else if (inspect_starts_with(text, "version https://git-lfs"))
        IO_CORRUPT(job, "this is a Git LFS pointer: fetch the weights with `git lfs pull`");
    else if (inspect_starts_with(head, "\xff\xfe") || inspect_starts_with(head, "\xfe\xff"))
        IO_CORRUPT(job, "this is UTF-16 text: an index of shards must be saved as UTF-8");
    else if (!has_nul && is_ascii_text(text))
        IO_CORRUPT(job, "this is text that opens with \"%.*s\", not weights or a JSON index",
                   (int)strcspn(text, "\r\n"), text);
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
        return archive_read(job, source);
    case IO_LEGACY:
        return legacy_read(job, source);
    default:
        return IO_CORRUPT(job, "this is JSON, not weights");
    }
}
