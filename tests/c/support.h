/* What the suites share. Declare one with SUITE(name): each of its tests then runs in a scope of
 * the context `cx`, and must end with no live handles. */
#ifndef SUPPORT_H
#define SUPPORT_H

#include <criterion/criterion.h>

#include "torchffi.h"

extern tffi_context *cx;

void support_start(void);
void support_finish(void);
#define SUITE(name) TestSuite(name, .init = support_start, .fini = support_finish, .timeout = 300)

/* Asserts that a function of the ABI worked, and gives a view of its result, which is released
 * when the test ends. */
tffi_value worked(int32_t status, tffi_value *result);

/* Asserts that it failed with this status and a message that holds `mention`, and releases that. */
void failed(int32_t status, tffi_value *result, int32_t expected, const char *mention);

tffi_value call(const char *name, const tffi_value *args, int64_t count);
void call_fails(int32_t expected, const char *mention, const char *name, const tffi_value *args,
                int64_t count);

#define CALL(name, ...) call(name, TFFI_ITEMS(__VA_ARGS__))
#define FAILS(status, mention, name, ...) call_fails(status, mention, name, TFFI_ITEMS(__VA_ARGS__))
#define LIST(...) tffi_list(TFFI_ITEMS(__VA_ARGS__))

/* An array of doubles, and its length. */
#define NUMBERS(...)                                                                               \
    (const double[]){__VA_ARGS__}, (int64_t)(sizeof((const double[]){__VA_ARGS__}) / sizeof(double))

/* One-dimensional tensors. */
tffi_value vector_of(int32_t dtype, const double *numbers, int64_t count);
#define FLOATS(...) vector_of(TFFI_FLOAT32, NUMBERS(__VA_ARGS__))
#define DOUBLES(...) vector_of(TFFI_FLOAT64, NUMBERS(__VA_ARGS__))
#define LONGS(...) vector_of(TFFI_INT64, NUMBERS(__VA_ARGS__))

tffi_array describe(tffi_value tensor);

/* Asserts a tensor's elements, in row-major order, within 1e-5. */
void assert_elements(tffi_value tensor, const double *expected, int64_t count);
#define ASSERT_ELEMENTS(tensor, ...) assert_elements(tensor, NUMBERS(__VA_ARGS__))

/* The item of a record that has this name. */
tffi_value field(tffi_value record, const char *name);

int64_t live_handles(void);

#endif
