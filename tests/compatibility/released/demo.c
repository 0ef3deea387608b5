/* A tour of torchffi: fit a line by least squares, then borrow an op from torchvision. */
#include "sample.h"

static tffi_value matrix(int64_t rows, int64_t columns, float *elements) {
    tffi_array array = {sizeof array, elements, (int64_t[]){rows, columns}, NULL, 2, TFFI_FLOAT32};
    tffi_value result;
    if (tffi_tensor_copy_in(cx, &array, -1, &result) != TFFI_OK)
        sample_fail("%s", result.text);
    return result;
}

static void print(const char *title, tffi_value tensor) {
    tffi_value text = CALL("torchffi::format", tensor);
    printf("%s %s\n", title, text.text);
    tffi_release(&text);
}

static void count_ops(void) {
    tffi_value ops = sample_call("torchffi::ops", NULL, 0);
    int through_libffi = 0;
    for (int64_t i = 0; i < ops.count; i++) /* each is (name, schema, path) */
        through_libffi += strcmp(ops.items[i].items[2].text, "libffi") == 0;
    printf("Loaded %d ops, %d of them called through libffi.\n", (int)ops.count, through_libffi);
    tffi_release(&ops);
}

static void fit_a_line(void) {
    tffi_value x = matrix(4, 2, (float[]){0, 1, 1, 1, 2, 1, 3, 1});
    tffi_value y = matrix(4, 1, (float[]){1.1F, 2.9F, 4.9F, 7.1F});
    tffi_value fit = CALL("linalg_lstsq", x, y);
    tffi_value solution = tffi_named(NULL, fit.items[0]); /* with its name, it would be a keyword */
    print("Slope and intercept by least squares:", CALL("flatten", solution));
    tffi_release(&fit);
}

static void suppress_overlaps(void) {
    tffi_value loaded;
    if (tffi_plugin_load(cx, "torchvision", &loaded) != TFFI_OK)
        sample_fail("%s", loaded.text);
    tffi_release(&loaded);
    tffi_value boxes = matrix(3, 4, (float[]){0, 0, 10, 10, 1, 1, 11, 11, 20, 20, 30, 30});
    tffi_value scores = matrix(3, 1, (float[]){0.8F, 0.9F, 0.7F});
    scores = CALL("flatten", scores);
    print("Boxes kept by torchvision::nms:",
          CALL("torchvision::nms", boxes, scores, tffi_float(0.5)));
}

int main(void) {
    sample_start();
    count_ops();
    fit_a_line();
    suppress_overlaps();
    tffi_context_free(cx);
    return EXIT_SUCCESS;
}
