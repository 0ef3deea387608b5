/* Names what a photo shows, with a ResNet-18 trained on ImageNet.
 *
 * WEIGHTS is a file or folder with the weights of timm/resnet18.a1_in1k, and LABELS a text file
 * with one of the 1,000 classes on each line. */
#include <math.h>

#include "sample.h"

enum { CLASSES = 1000, SHOWN = 5, RESIZED = 235, CROPPED = 224 };

#define INTS(...) ints((const int64_t[]){__VA_ARGS__, 0}, (tffi_value[4]){{0}})

/* A list of the numbers before the first zero. */
static tffi_value ints(const int64_t *numbers, tffi_value *items) {
    int64_t count = 0;
    for (; numbers[count]; count++)
        items[count] = tffi_int(numbers[count]);
    return tffi_list(items, count);
}

static tffi_value get(tffi_value store, const char *module, const char *name, tffi_value shape) {
    return CALL("params::get", CALL("params::child", store, tffi_string(module)), tffi_string(name),
                shape, tffi_named("frozen", tffi_bool(1)));
}

static tffi_value convolve(tffi_value store, const char *name, tffi_value x, int64_t channels,
                           int64_t kernel, int64_t stride) {
    int64_t inputs = CALL("size", x, tffi_int(1)).integer;
    return CALL("conv2d", x, get(store, name, "weight", INTS(channels, inputs, kernel, kernel)),
                tffi_none(), tffi_int(stride), tffi_int(kernel / 2));
}

static tffi_value normalize(tffi_value store, const char *name, tffi_value x) {
    tffi_value shape = INTS(CALL("size", x, tffi_int(1)).integer);
    return CALL("batch_norm", x, get(store, name, "weight", shape), get(store, name, "bias", shape),
                get(store, name, "running_mean", shape), get(store, name, "running_var", shape),
                tffi_bool(0), tffi_float(0.1), tffi_float(1e-5), tffi_bool(1));
}

static tffi_value block(tffi_value store, tffi_value x, int64_t channels, int64_t stride) {
    tffi_value y = normalize(store, "bn1", convolve(store, "conv1", x, channels, 3, stride));
    y = normalize(store, "bn2", convolve(store, "conv2", CALL("relu", y), channels, 3, 1));
    if (stride > 1)
        x = normalize(store, "downsample.1",
                      convolve(store, "downsample.0", x, channels, 1, stride));
    return CALL("relu", CALL("add", x, y));
}

static tffi_value resnet18(tffi_value store, tffi_value x) {
    x = CALL("relu", normalize(store, "bn1", convolve(store, "conv1", x, 64, 7, 2)));
    x = CALL("max_pool2d", x, tffi_int(3), tffi_int(2), tffi_int(1));
    for (int i = 0; i < 8; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "layer%d.%d", i / 2 + 1, i % 2);
        x = block(CALL("params::child", store, tffi_string(name)), x, 64 << (i / 2),
                  i > 0 && i % 2 == 0 ? 2 : 1);
    }
    return CALL("linear", CALL("mean", x, INTS(2, 3)),
                get(store, "fc", "weight", INTS(CLASSES, 512)),
                get(store, "fc", "bias", INTS(CLASSES)));
}

static tffi_value per_channel(double red, double green, double blue) {
    tffi_value values = tffi_list(TFFI_ITEMS(tffi_float(red), tffi_float(green), tffi_float(blue)));
    return CALL("view", CALL("torchffi::tensor", values), INTS(3, 1, 1));
}

/* What the network saw in training: the middle of the photo, with ImageNet's colours centred. */
static tffi_value prepare(tffi_value photo) {
    int64_t height = CALL("size", photo, tffi_int(1)).integer;
    int64_t width = CALL("size", photo, tffi_int(2)).integer;
    int64_t shorter = height < width ? height : width;
    int64_t sides[] = {height * RESIZED / shorter, width * RESIZED / shorter};
    tffi_value x = CALL("unsqueeze", CALL("div", photo, tffi_int(255)), tffi_int(0));
    x = CALL("interpolate", x, INTS(sides[0], sides[1]), tffi_named("mode", tffi_string("bicubic")),
             tffi_named("antialias", tffi_bool(1)));
    for (int axis = 0; axis < 2; axis++)
        x = CALL("narrow", x, tffi_int(axis + 2),
                 tffi_int(lrint((double)(sides[axis] - CROPPED) / 2)), tffi_int(CROPPED));
    return CALL("div", CALL("sub", x, per_channel(0.485, 0.456, 0.406)),
                per_channel(0.229, 0.224, 0.225));
}

int main(int count, char **arguments) {
    if (count != 4)
        sample_fail("usage: classify WEIGHTS LABELS PHOTO");
    static char labels[CLASSES][256];
    FILE *file = fopen(arguments[2], "r");
    for (int i = 0; i < CLASSES; i++)
        if (!file || !fgets(labels[i], sizeof labels[i], file))
            sample_fail("can't read %d lines from %s", CLASSES, arguments[2]);
    (void)fclose(file);

    sample_start();
    CALL("torchffi::load_plugin", tffi_string("torchvision"));
    tffi_value batch = prepare(CALL("image::read_image", tffi_string(arguments[3])));
    tffi_value logits = resnet18(CALL("params::store", tffi_string(arguments[1])), batch);
    tffi_value best =
        CALL("topk", CALL("softmax", CALL("flatten", logits), tffi_int(0)), tffi_int(SHOWN));
    tffi_value chances = CALL("unbind", tffi_named(NULL, best.items[0]));
    tffi_value classes = CALL("unbind", tffi_named(NULL, best.items[1]));
    for (int i = 0; i < SHOWN; i++) {
        const char *label = labels[CALL("item", classes.items[i]).integer];
        printf("%6.2f%%  %.*s\n", 100 * CALL("item", chances.items[i]).real,
               (int)strcspn(label, "\r\n"), label);
    }
    tffi_context_free(cx);
    return 0;
}
