/* Reads a photo's EXIF orientation. torchvision's own reader misses it in a WebP file, after a
 * PNG's pixels, and in a JPEG whose XMP comes first. */
#include "torchvision.h"

#include <stdbool.h>

/* Part of a file. Reads past its end give zeros, so no length in the file needs to be trusted. */
typedef struct span {
    const uint8_t *data;
    int64_t size;
} span;

static span part(span whole, int64_t offset, int64_t size) {
    if (size < 0 || offset + size > whole.size)
        return (span){NULL, 0};
    return (span){whole.data + offset, size};
}

static int64_t number(span bytes, int64_t offset, int width, bool big_endian) {
    bytes = part(bytes, offset, width);
    int64_t value = 0;
    for (int64_t i = 0; i < bytes.size; i++)
        value = value << 8 | bytes.data[big_endian ? i : bytes.size - 1 - i];
    return value;
}

static bool holds(span bytes, int64_t offset, const char *text) {
    bytes = part(bytes, offset, (int64_t)strlen(text));
    return bytes.size > 0 && memcmp(bytes.data, text, (size_t)bytes.size) == 0;
}

/* A segment is 0xFF, a marker, a length that counts itself, and data. */
static span jpeg_exif(span file) {
    enum { APP1 = 0xE1, START_OF_SCAN = 0xDA, FILL = 0xFF };
    for (int64_t offset = 2; number(file, offset, 1, true) == FILL;) {
        int64_t marker = number(file, offset + 1, 1, true),
                length = number(file, offset + 2, 2, true);
        if (marker == START_OF_SCAN)
            break;
        if (marker == APP1 && holds(file, offset + 4, "Exif"))
            return part(file, offset + 4, length - 2);
        offset += marker == FILL ? 1 : 2 + length;
    }
    return (span){NULL, 0};
}

/* A chunk is a length, a name, data and a checksum. */
static span png_exif(span file) {
    for (int64_t offset = 8; offset < file.size; offset += 12 + number(file, offset, 4, true))
        if (holds(file, offset + 4, "eXIf"))
            return part(file, offset + 8, number(file, offset, 4, true));
    return (span){NULL, 0};
}

/* A chunk is a name, a length, and data padded to an even size. */
static span webp_exif(span file) {
    for (int64_t offset = 12; offset < file.size;
         offset += 8 + ((number(file, offset + 4, 4, false) + 1) & ~1))
        if (holds(file, offset, "EXIF"))
            return part(file, offset + 8, number(file, offset + 4, 4, false));
    return (span){NULL, 0};
}

int orientation_read(const uint8_t *file, int64_t size) {
    enum { ORIENTATION_TAG = 0x112, ENTRY_SIZE = 12 };
    span bytes = {file, size}, exif = {NULL, 0};
    if (holds(bytes, 0, "\xFF\xD8"))
        exif = jpeg_exif(bytes);
    else if (holds(bytes, 1, "PNG"))
        exif = png_exif(bytes);
    else if (holds(bytes, 8, "WEBP"))
        exif = webp_exif(bytes);

    /* EXIF is a TIFF file, whose first directory lists tags with their types, counts and values. */
    span tiff = holds(exif, 0, "Exif") ? part(exif, 6, exif.size - 6) : exif;
    bool big_endian = holds(tiff, 0, "MM");
    int64_t directory = number(tiff, 4, 4, big_endian);
    for (int64_t i = 0; i < number(tiff, directory, 2, big_endian); i++) {
        int64_t entry = directory + 2 + i * ENTRY_SIZE;
        int64_t value = number(tiff, entry + 8, 2, big_endian);
        if (number(tiff, entry, 2, big_endian) == ORIENTATION_TAG && value >= 1 && value <= 8)
            return (int)value;
    }
    return 1;
}
