/* The benchmark's rows from C. Usage: bench-host ROW FOLDER [kept|boxed] */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#include "timing.h"
#include "torchffi.h"

#define CALL(name, ...) call(name, TFFI_ITEMS(__VA_ARGS__))
#define LIST(...) tffi_list(TFFI_ITEMS(__VA_ARGS__))
#define INT tffi_int

static _Thread_local tffi_context *cx;
static const char *folder;
static bool keeps_ops;

static tffi_value checked(int32_t status, const tffi_value *result) {
    if (status != TFFI_OK) {
        fprintf(stderr, "%s\n", result->text);
        exit(EXIT_FAILURE);
    }
    return *result;
}

static tffi_value call(const char *name, const tffi_value *args, int64_t count) {
    tffi_value result;
    return checked(tffi_call_op(cx, name, args, count, &result), &result);
}

static void drop(tffi_value value) { tffi_release(&value); }

static void time_op(const char *label, const char *name, const tffi_value *args, int64_t count) {
    const tffi_op *op;
    tffi_value result;
    checked(tffi_op_find(name, &op, &result), &result);
    if (keeps_ops)
        TIME(label, drop(checked(tffi_op_call(cx, op, args, count, &result), &result)));
    else
        TIME(label, drop(call(name, args, count)));
}

#define TIME_OP(label, name, ...) time_op(label, name, TFFI_ITEMS(__VA_ARGS__))
#define TIME_IN_SCOPE(label, ...)                                                                  \
    TIME(label, tffi_scope_open(cx); __VA_ARGS__; tffi_scope_close(cx, NULL))

static tffi_value random_matrix(int64_t rows, int64_t columns) {
    return CALL("rand", INT(rows), INT(columns));
}

static tffi_value path(const char *name) {
    static char text[4096];
    snprintf(text, sizeof text, "%s/%s", folder, name);
    return tffi_string(text);
}

static void small(void) {
    tffi_value a = random_matrix(4, 4), b = random_matrix(4, 4), c = random_matrix(4, 4);
    tffi_value mask = CALL("gt", a, tffi_float(0.5));
    tffi_value i = CALL("ones", INT(2), tffi_named("dtype", tffi_dtype(TFFI_INT64)));
    TIME_OP("add", "add", a, b);
    TIME_OP("mul", "mul", a, b);
    TIME_OP("relu", "relu", a);
    TIME_OP("exp", "exp", a);
    TIME_OP("tanh", "tanh", a);
    TIME_OP("where", "where", mask, a, b);
    TIME_OP("times_number", "mul", a, tffi_float(2.5));
    TIME_OP("plus_number", "add", a, tffi_float(1.5));
    TIME_OP("greater_number", "gt", a, tffi_float(0.5));
    TIME_OP("add_", "add_", c, b);
    TIME_OP("relu_", "relu_", c);
    TIME_OP("view", "view", a, INT(2), INT(8));
    TIME_OP("transpose", "transpose", a, INT(0), INT(1));
    TIME_OP("unsqueeze", "unsqueeze", a, INT(0));
    TIME_OP("select", "select", a, INT(0), INT(1));
    TIME_OP("slice", "slice", a, INT(0), INT(1), INT(3));
    TIME_OP("index_select", "index_select", a, INT(0), i);
    TIME_OP("sum", "sum", a);
    TIME_OP("sum_dim", "sum", a, INT(1));
    TIME_OP("softmax", "softmax", a, INT(1));
    TIME_OP("zeros", "zeros", INT(4), INT(4));
    TIME_OP("cat", "cat", LIST(a, b));
    TIME_OP("mm", "mm", a, b);
    TIME_OP("add_alpha", "add", a, b, tffi_named("alpha", INT(2)));
    TIME_OP("mean_keepdim", "mean", a, tffi_named("dim", INT(1)),
            tffi_named("keepdim", tffi_bool(1)));
    TIME_OP("max_dim", "max", a, INT(1));
}

static void out(void) {
    tffi_value a = random_matrix(4, 4), b = random_matrix(4, 4);
    TIME_OP("add", "add", a, a);
    TIME_OP("add_out", "add", a, a, tffi_named("out", b));
}

static void large(void) {
    tffi_value a = random_matrix(4096, 4096);
    TIME("large", tffi_value square = CALL("mul", a, a), sum = CALL("add", square, a); drop(square);
         drop(CALL("relu", sum)); drop(sum));
}

static void time_adam(const char *label, int64_t hidden, int64_t batch) {
    tffi_value store = call("params::store", NULL, 0), x = random_matrix(batch, 784);
    tffi_value labels = CALL("randint", INT(10), LIST(INT(batch)));
    tffi_value w1 = CALL("params::get", store, tffi_string("w1"), LIST(INT(hidden), INT(784)));
    tffi_value b1 = CALL("params::get", store, tffi_string("b1"), INT(hidden));
    tffi_value w2 = CALL("params::get", store, tffi_string("w2"), LIST(INT(10), INT(hidden)));
    tffi_value b2 = CALL("params::get", store, tffi_string("b2"), INT(10));
    tffi_value optimizer = CALL("optim::adam", store);
    TIME_IN_SCOPE(
        label, CALL("optim::zero_grad", optimizer);
        tffi_value logits = CALL("linear", CALL("relu", CALL("linear", x, w1, b1)), w2, b2);
        CALL("backward", CALL("cross_entropy", logits, labels)); CALL("optim::step", optimizer));
}

static void adam(void) {
    time_adam("adam_small", 32, 16);
    time_adam("adam_large", 128, 64);
}

static void resnet(void) {
    tffi_value model = CALL("jit::load", path("resnet18.pt"));
    tffi_context_set(cx, TFFI_GRAD, 0);
    TIME_OP("resnet", "jit::call", model, LIST(CALL("rand", INT(16), INT(3), INT(224), INT(224))));
}

/* Volatile, so that the compiler can't leave out a copy that nobody reads. */
static void *(*volatile copy_bytes)(void *, const void *, size_t) = memcpy;

static void array(void) {
    enum { BYTES = 100 * 1000 * 1000 };
    tffi_value tensor = CALL("rand", INT(BYTES / 8), tffi_named("dtype", tffi_dtype(TFFI_FLOAT64))),
               result;
    tffi_array source = {sizeof source};
    checked(tffi_tensor_describe(&tensor, &source, &result), &result);
    TIME("array_in", drop(checked(tffi_tensor_copy_in(cx, &source, -1, &result), &result)));
    TIME("array_out", void *copy = malloc(BYTES); checked(
             tffi_tensor_copy_out(cx, &tensor, -1, TFFI_ROW_MAJOR, copy, BYTES, &result), &result);
         free(copy));
    TIME("plain_copy", free(copy_bytes(malloc(BYTES), source.data, BYTES)));
}

static void read_file(const char *name) {
    FILE *file = fopen(name, "rb");
    long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    void *content = size > 0 ? malloc((size_t)size) : NULL;
    if (!content || fseek(file, 0, SEEK_SET) != 0 || fread(content, (size_t)size, 1, file) != 1)
        abort();
    free(content);
    fclose(file);
}

static void load(void) {
    TIME("load_safetensors", drop(CALL("io::load", path("weights.safetensors"))));
    TIME("load_pt", drop(CALL("io::load", path("weights.pt"))));
    TIME("read_file", read_file(path("weights.safetensors").text));
}

static void vision(void) {
    tffi_value result;
    drop(checked(tffi_plugin_load(cx, "torchvision", &result), &result));
    tffi_value corners = random_matrix(8, 2);
    tffi_value boxes = CALL("cat", LIST(corners, CALL("add", corners, INT(1))), INT(1));
    TIME_OP("nms", "torchvision::nms", boxes, CALL("rand", INT(8)), tffi_float(0.5));
    tffi_value image = CALL("rand", LIST(INT(1), INT(1), INT(8), INT(8)));
    tffi_value box =
        CALL("torchffi::tensor", LIST(LIST(tffi_float(0), INT(1), INT(1), INT(5), INT(5))));
    TIME_OP("roi_align", "torchvision::roi_align", image, box, tffi_float(1), INT(2), INT(2),
            INT(2), tffi_bool(0));
}

enum { THREAD_ROUNDS = 20000 };

static void *call_small_ops(void *unused) {
    tffi_value a = random_matrix(4, 4);
    for (int round = 0; round < THREAD_ROUNDS; round++) {
        drop(CALL("add", a, a));
        drop(CALL("transpose", a, INT(0), INT(1)));
        drop(CALL("mul", a, tffi_float(2.5)));
        drop(CALL("sum", a));
    }
    drop(a);
    return unused;
}

static void run_threads(int count) {
    pthread_t workers[2];
    for (int i = 0; i < count; i++)
        pthread_create(&workers[i], NULL, call_small_ops, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(workers[i], NULL);
}

/* The same calls in all: on one thread, then shared between two. */
static void threads(void) {
    TIME("one_thread", run_threads(1); run_threads(1));
    TIME("two_threads", run_threads(2));
}

/* The driver times this row, from the process's start to its line. */
static void start(void) {
    printf("%g\n", CALL("item", CALL("add", CALL("ones", INT(1)), INT(1))).real);
    fflush(stdout);
}

int main(int count, char **words) {
    static const struct {
        const char *name;
        void (*run)(void);
    } rows[] = {{"small", small}, {"large", large}, {"adam", adam},     {"resnet", resnet},
                {"array", array}, {"load", load},   {"vision", vision}, {"threads", threads},
                {"start", start}, {"out", out}};
    cx = tffi_context_new();
    for (size_t i = 0; count >= 3 && i < sizeof rows / sizeof *rows; i++) {
        if (strcmp(words[1], rows[i].name) == 0) {
            folder = words[2];
            keeps_ops = count > 3 && strcmp(words[3], "kept") == 0;
            tffi_context_set(cx, TFFI_BOXED, count > 3 && strcmp(words[3], "boxed") == 0);
            rows[i].run();
            return EXIT_SUCCESS;
        }
    }
    fputs("usage: bench-host ROW FOLDER [kept|boxed]\n", stderr);
    return EXIT_FAILURE;
}
