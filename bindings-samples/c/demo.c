/* A tour of torchffi: fit a line by least squares, then borrow an op from torchvision. */
#include <stdio.h>
#include <stdlib.h>

#include "torchffi.h"

static tffi_context *cx;

static tffi_value checked(int32_t status, const tffi_value *result) {
    if (status != TFFI_OK) {
        fprintf(stderr, "demo: %s\n", result->text);
        exit(EXIT_FAILURE);
    }
    return *result;
}

static tffi_value call(const char *name, const tffi_value *args, int64_t count) {
    tffi_value result;
    return checked(tffi_call_op(cx, name, args, count, &result), &result);
}

static tffi_value matrix(int64_t rows, int64_t columns, float *elements) {
    tffi_array array = {sizeof array, elements, (int64_t[]){rows, columns}, NULL, 2, TFFI_FLOAT32};
    tffi_value result;
    return checked(tffi_tensor_copy_in(cx, &array, -1, &result), &result);
}

static void print(const char *title, tffi_value tensor) {
    tffi_value text = call("torchffi::format", &tensor, 1);
    printf("%s %s\n", title, text.text);
    tffi_release(&text);
}

static void count_ops(void) {
    tffi_value ops = call("torchffi::ops", NULL, 0);
    int through_libffi = 0;
    for (int64_t i = 0; i < ops.count; i++) /* each is (name, schema, path) */
        through_libffi += strcmp(ops.items[i].items[2].text, "libffi") == 0;
    printf("Loaded %d ops, %d of them called through libffi.\n", (int)ops.count, through_libffi);
    tffi_release(&ops);
}

static void fit_a_line(void) {
    tffi_value x = matrix(4, 2, (float[]){0, 1, 1, 1, 2, 1, 3, 1});
    tffi_value y = matrix(4, 1, (float[]){1.1F, 2.9F, 4.9F, 7.1F});
    tffi_value fit = call("linalg_lstsq", TFFI_ITEMS(x, y));
    tffi_value solution = tffi_named(NULL, fit.items[0]); /* with its name, it would be a keyword */
    print("Slope and intercept by least squares:", call("flatten", &solution, 1));
    tffi_release(&fit);
}

static void suppress_overlaps(void) {
    tffi_value loaded;
    checked(tffi_plugin_load(cx, "torchvision", &loaded), &loaded);
    tffi_release(&loaded);
    tffi_value boxes = matrix(3, 4, (float[]){0, 0, 10, 10, 1, 1, 11, 11, 20, 20, 30, 30});
    tffi_value scores = matrix(3, 1, (float[]){0.8F, 0.9F, 0.7F});
    scores = call("flatten", &scores, 1);
    print("Boxes kept by torchvision::nms:",
          call("torchvision::nms", TFFI_ITEMS(boxes, scores, tffi_float(0.5))));
}

int main(void) {
    cx = tffi_context_new();
    if (tffi_scope_open(cx) != TFFI_OK) /* it gathers every tensor made below */
        return EXIT_FAILURE;
    count_ops();
    fit_a_line();
    suppress_overlaps();
    tffi_context_free(cx);
    return EXIT_SUCCESS;
}
