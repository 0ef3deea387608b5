/* Reads any photo as upright RGB, on torchvision's codecs. */
#include "torchvision.h"

enum { MODE_RGB = 3 };

/* Orientations 5 to 8 swap rows and columns. What is then left to undo is a flip of each. */
static tffi_value turn_upright(tffi_job *job, tffi_value image, int orientation) {
    if (orientation >= 5)
        image = TFFI_CALL(job, "transpose", image, tffi_int(1), tffi_int(2));
    if (orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8)
        image = TFFI_CALL(job, "flip", image, tffi_int(1));
    if (orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7)
        image = TFFI_CALL(job, "flip", image, tffi_int(2));
    return image;
}

static tffi_value decode(tffi_job *job, tffi_value file) {
    tffi_value image = TFFI_CALL(job, "image::decode_image", file, tffi_int(MODE_RGB));
    tffi_array pixels = job->api->describe(job, image);
    if (pixels.rank == 4) /* an animated GIF */
        image = TFFI_CALL(job, "select", image, tffi_int(0), tffi_int(0));
    if (pixels.dtype == TFFI_UINT16) {
        image = TFFI_CALL(job, "to", image, tffi_dtype(TFFI_FLOAT32));
        image = TFFI_CALL(job, "round_", TFFI_CALL(job, "div_", image, tffi_int(257)));
        image = TFFI_CALL(job, "to", image, tffi_dtype(TFFI_UINT8));
    }
    return image;
}

/* Fails the job again, under another status and with the path in front. */
static tffi_value fail_with_path(tffi_job *job, int32_t status, const char *verb, tffi_value path) {
    if (job->status == TFFI_ERROR_MEMORY)
        return tffi_none();
    tffi_value cause = job->api->recover(job);
    return TFFI_FAIL(job, status, "can't %s %.*s: %s", verb, (int)path.count, path.text,
                     cause.text);
}

static tffi_value read_image(tffi_job *job, const tffi_value *args) {
    if (args[0].count > 0 && memchr(args[0].text, 0, (size_t)args[0].count))
        return TFFI_FAIL(job, TFFI_ERROR_VALUE, "image::read_image: the path holds a NUL");
    tffi_value file = TFFI_CALL(job, "image::read_file", args[0]);
    tffi_array bytes = job->api->describe(job, file);
    if (job->status)
        return fail_with_path(job, TFFI_ERROR_FILE, "read", args[0]);
    tffi_value image = decode(job, file);
    if (job->status)
        return fail_with_path(job, TFFI_ERROR_FORMAT, "decode", args[0]);
    image = turn_upright(job, image, orientation_read(bytes.data, bytes.element_count));
    return TFFI_CALL(job, "contiguous", image);
}

const tffi_op_def image_ops[] = {
    {.schema = "image::read_image(str path) -> Tensor",
     .kernel = read_image,
     .doc = "Reads a JPEG, PNG, WebP or GIF file as uint8 RGB of shape [3, height, width], turned "
            "upright by its EXIF orientation. Alpha is dropped.",
     .roles = ""},
    {0},
};

/* No integer of a codec is an index. Which codecs exist depends on the release. The schemas of the
 * CUDA decoders name no parameter, so their modes go by number. */
#define CODEC(op)                                                                                  \
    { "image::" op, "", .flags = TFFI_EXTRAS_OPTIONAL }
#define DECODER(op)                                                                                \
    { "image::" op, "mode=unchanged|gray|gray_alpha|rgb|rgb_alpha", .flags = TFFI_EXTRAS_OPTIONAL }

const tffi_op_extras image_extras[] = {
    CODEC("read_file"),         CODEC("write_file"),
    DECODER("decode_image"),    CODEC("decode_gif"),
    DECODER("decode_jpeg"),     DECODER("decode_png"),
    DECODER("decode_webp"),     CODEC("encode_jpeg"),
    CODEC("encode_png"),        CODEC("decode_jpeg_cuda"),
    CODEC("decode_jpegs_cuda"), CODEC("encode_jpegs_cuda"),
    CODEC("_jpeg_version"),     {0},
};
