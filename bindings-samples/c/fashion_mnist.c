/* Trains a small convolutional network on Fashion-MNIST. If the checkpoint exists, it resumes.
 * With --mpi, under mpiexec, the processes share each batch. */
#include <getopt.h>
#include <math.h>
#include <unistd.h>
#include <zlib.h>

#include "sample.h"

enum { BATCH = 100, SIDE = 28, CLASSES = 10 };

static const char *folder = "/usr/share/datasets/fashion-mnist", *checkpoint = "fashion_mnist.pt";
static const char *predictions;
static int64_t epochs = 2, limit = 60000, rank = 0, ranks = 1;

#define DICT(...) tffi_list(TFFI_ITEMS(__VA_ARGS__)) /* of named values */
#define ROWS(tensor, first, count)                                                                 \
    CALL("narrow", tensor, tffi_int(0), tffi_int(first), tffi_int(count))

/* Reads `count` images [1, 28, 28], or labels, from a gzipped IDX file. */
static tffi_value read_idx(const char *name, int64_t count, int images) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s-idx%d-ubyte.gz", folder, name, images ? 3 : 1);
    int size = (int)count * (images ? SIDE * SIDE : 1);
    tffi_value tensor = CALL("empty", tffi_int(size), tffi_named("dtype", tffi_dtype(TFFI_UINT8)));
    tffi_value error;
    tffi_array array = {.size = sizeof array};
    gzFile file = gzopen(path, "rb");
    if (!file || tffi_tensor_describe(&tensor, &array, &error) != TFFI_OK ||
        gzseek(file, images ? 16 : 8, SEEK_SET) < 0 ||
        gzread(file, array.data, (unsigned)size) != size)
        sample_fail("can't read %s", path);
    gzclose(file);
    return images
               ? CALL("view", tensor, tffi_int(count), tffi_int(1), tffi_int(SIDE), tffi_int(SIDE))
               : CALL("long", tensor);
}

typedef struct layer {
    tffi_value weight, bias;
} layer;

/* `kernel` is 0 for a linear layer. */
static layer layer_new(tffi_value store, const char *name, int outputs, int inputs, int kernel) {
    tffi_value own = CALL("params::child", store, tffi_string(name));
    tffi_value shape[] = {tffi_int(outputs), tffi_int(inputs), tffi_int(kernel), tffi_int(kernel)};
    tffi_value weight =
        CALL("params::get", own, tffi_string("weight"), tffi_list(shape, kernel ? 4 : 2));
    return (layer){weight, CALL("params::get", own, tffi_string("bias"), tffi_list(shape, 1))};
}

static tffi_value forward(const layer *network, tffi_value images) {
    tffi_value x = CALL("div", CALL("float", images), tffi_int(255));
    for (int i = 0; i < 2; i++) {
        x = CALL("conv2d", x, network[i].weight, network[i].bias,
                 tffi_named("padding", tffi_int(1)));
        x = CALL("max_pool2d", CALL("relu", x), tffi_int(2));
    }
    x = CALL("linear", CALL("flatten", x, tffi_int(1)), network[2].weight, network[2].bias);
    return CALL("linear", CALL("relu", x), network[3].weight, network[3].bias);
}

static void train(const layer *network, tffi_value store, tffi_value optimizer, int64_t epoch) {
    const int64_t share = BATCH / ranks;
    tffi_scope_open(cx);
    tffi_value images = read_idx("train-images", limit, 1);
    tffi_value labels = read_idx("train-labels", limit, 0);
    tffi_value parameters = CALL("params::trainable", store);
    CALL("optim::set_options", optimizer,
         DICT(tffi_named("lr", tffi_float(0.004 * pow(0.3, (double)epoch)))));
    CALL("torchffi::manual_seed", tffi_int(epoch));
    tffi_value order = CALL("randperm", tffi_int(limit));
    for (int64_t first = 0; first < limit; first += BATCH) {
        tffi_scope_open(cx);
        tffi_value ids = ROWS(order, first + rank * share, share);
        tffi_value logits = forward(network, CALL("index_select", images, tffi_int(0), ids));
        tffi_value loss =
            CALL("cross_entropy", logits, CALL("index_select", labels, tffi_int(0), ids));
        CALL("optim::zero_grad", optimizer);
        CALL("backward", loss);
        if (ranks > 1)
            CALL("mpi::average_gradients", parameters);
        CALL("optim::step", optimizer);
        if (rank == 0)
            fprintf(stderr, "\repoch %d [%-30.*s] loss %.3f%s", (int)epoch + 1,
                    (int)(30 * (first + BATCH) / limit),
                    "==============================", CALL("item", loss).real,
                    first + BATCH == limit ? "\n" : "");
        tffi_scope_close(cx, NULL);
    }
    tffi_release(&parameters);
    tffi_scope_close(cx, NULL);
}

static void save(tffi_value store, tffi_value optimizer, int64_t epoch) {
    tffi_value model = CALL("params::state_dict", store),
               state = CALL("optim::state_dict", optimizer);
    CALL("io::save",
         DICT(tffi_named("model", model), tffi_named("optimizer", state),
              tffi_named("epoch", tffi_int(epoch))),
         tffi_string(checkpoint));
    tffi_release(&model);
    tffi_release(&state);
}

static void evaluate(const layer *network, int64_t count) {
    tffi_context_set(cx, TFFI_GRAD, 0);
    tffi_value images = read_idx("t10k-images", count, 1),
               labels = read_idx("t10k-labels", count, 0);
    tffi_value logits = CALL("empty", tffi_int(count), tffi_int(CLASSES));
    for (int64_t first = 0; first < count; first += BATCH) {
        tffi_scope_open(cx);
        CALL("copy_", ROWS(logits, first, BATCH), forward(network, ROWS(images, first, BATCH)));
        tffi_scope_close(cx, NULL);
    }
    if (predictions)
        CALL("io::save", DICT(tffi_named("logits", logits)), tffi_string(predictions));
    tffi_value right = CALL("sum", CALL("eq", CALL("argmax", logits, tffi_int(1)), labels));
    printf("test accuracy %.4f\n", (double)CALL("item", right).integer / (double)count);
}

static int64_t number(const char *text) {
    char *end;
    int64_t value = strtoll(text, &end, 10);
    if (end == text || *end || value < 0)
        sample_fail("not a count: %s", text);
    return value;
}

static void read_options(int argc, char **argv) {
    static const struct option options[] = {
        {"data", 1, NULL, 'd'},  {"checkpoint", 1, NULL, 'c'},  {"epochs", 1, NULL, 'e'},
        {"limit", 1, NULL, 'l'}, {"predictions", 1, NULL, 'p'}, {"mpi", 0, NULL, 'm'},
        {NULL, 0, NULL, 0}};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == '?')
            sample_fail("the options are --data FOLDER, --checkpoint FILE, --epochs N, --limit N, "
                        "--predictions FILE and --mpi");
        folder = option == 'd' ? optarg : folder;
        checkpoint = option == 'c' ? optarg : checkpoint;
        predictions = option == 'p' ? optarg : predictions;
        epochs = option == 'e' ? number(optarg) : epochs;
        limit = option == 'l' ? number(optarg) : limit;
        if (option == 'm') {
            CALL("torchffi::load_plugin", tffi_string("mpi"));
            rank = sample_call("mpi::rank", NULL, 0).integer;
            ranks = sample_call("mpi::size", NULL, 0).integer;
        }
    }
    if (optind != argc)
        sample_fail("unexpected argument %s", argv[optind]);
    if (limit == 0 || limit > 60000 || limit % BATCH != 0)
        sample_fail("--limit must be a multiple of 100, up to 60000");
    if (BATCH % ranks != 0)
        sample_fail("the number of processes must divide the batch of 100");
}

int main(int argc, char **argv) {
    sample_start();
    read_options(argc, argv);
    int resumes = access(checkpoint, F_OK) == 0;
    tffi_value saved = resumes ? CALL("io::load", tffi_string(checkpoint)) : tffi_none();
    CALL("torchffi::manual_seed", tffi_int(0)); /* so every process starts from the same weights */
    tffi_value store = CALL("params::store", resumes ? sample_field(saved, "model") : tffi_none());
    layer network[4];
    network[0] = layer_new(store, "conv1", 16, 1, 3);
    network[1] = layer_new(store, "conv2", 32, 16, 3);
    network[2] = layer_new(store, "fc1", 128, 32 * 7 * 7, 0);
    network[3] = layer_new(store, "fc2", CLASSES, 128, 0);
    CALL("params::finish", store);
    tffi_value optimizer = CALL("optim::adam", store);
    if (resumes)
        CALL("optim::load_state_dict", optimizer, sample_field(saved, "optimizer"));
    for (int64_t epoch = resumes ? sample_field(saved, "epoch").integer : 0; epoch < epochs;
         epoch++) {
        train(network, store, optimizer, epoch);
        if (rank == 0)
            save(store, optimizer, epoch + 1);
    }
    if (rank == 0)
        evaluate(network, limit < 10000 ? limit : 10000);
    tffi_release(&saved);
    tffi_context_free(cx);
    return 0;
}
