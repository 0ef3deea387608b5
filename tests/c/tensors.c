/* Tensors in and out, DLPack, dtypes and random generators. */
#include <dlpack/dlpack.h>

#include "support.h"

SUITE(tensors);

static const int64_t two_by_three[] = {2, 3};
static int deletions;

static void count_deletion(void *counter) { ++*(int *)counter; }

static tffi_array array_of(void *data, const int64_t *strides) {
    return (tffi_array){sizeof(tffi_array), data, two_by_three, strides, 2, TFFI_INT32};
}

static tffi_value copy_in(tffi_array array) {
    tffi_value result;
    return worked(tffi_tensor_copy_in(cx, &array, -1, &result), &result);
}

Test(tensors, a_copy_keeps_the_logical_indices_whatever_the_strides) {
    int32_t data[] = {1, 2, 3, 4, 5, 6};
    tffi_value copy = copy_in(array_of(data, NULL));
    ASSERT_ELEMENTS(copy_in(array_of(data, (int64_t[]){1, 2})), 1, 3, 5, 2, 4, 6);
    ASSERT_ELEMENTS(copy_in(array_of(data + 2, (int64_t[]){3, -1})), 3, 2, 1, 6, 5, 4);
    ASSERT_ELEMENTS(copy_in(array_of(data, (int64_t[]){0, 1})), 1, 2, 3, 1, 2, 3);
    tffi_array reversed = array_of(data + 5, (int64_t[]){-3, -1});
    reversed.dtype = TFFI_UINT32;
    ASSERT_ELEMENTS(copy_in(reversed), 6, 5, 4, 3, 2, 1);
    int64_t room[4];
    ASSERT_ELEMENTS(copy_in(array_of(memcpy((char *)room + 1, data, sizeof data), NULL)), 1, 2, 3,
                    4, 5, 6);
    data[0] = 0;
    ASSERT_ELEMENTS(copy, 1, 2, 3, 4, 5, 6);

    tffi_array described = describe(CALL("t", copy));
    cr_assert(described.rank == 2 && described.shape[0] == 3 && described.strides[1] == 3);
    cr_assert(described.dtype == TFFI_INT32 && described.element_size == 4 &&
              !described.contiguous);
    cr_assert(described.element_count == 6 && described.device == 0 && described.layout == 0);
}

Test(tensors, a_copy_out_has_the_order_asked_for) {
    int32_t out[6];
    tffi_value tensor = copy_in(array_of((int32_t[]){1, 2, 3, 4, 5, 6}, NULL)), result;
    worked(tffi_tensor_copy_out(cx, &tensor, -1, TFFI_COLUMN_MAJOR, out, sizeof out, &result),
           &result);
    cr_assert_arr_eq(out, ((int32_t[]){1, 4, 2, 5, 3, 6}), sizeof out);
    failed(tffi_tensor_copy_out(cx, &tensor, -1, TFFI_ROW_MAJOR, out, 20, &result), &result,
           TFFI_ERROR_VALUE, "24");
    ASSERT_ELEMENTS(CALL("to_sparse", tensor), 1, 2, 3, 4, 5, 6);
    ASSERT_ELEMENTS(CALL("imag", CALL("conj", CALL("complex", FLOATS(1), FLOATS(2)))), -2);
    ASSERT_ELEMENTS(CALL("requires_grad_", FLOATS(7)), 7);
}

/* The runtime copies a few elements itself, and leaves more to libtorch. */
Test(tensors, small_and_large_copies_agree_on_order_alignment_and_casts) {
    enum { MOST = 3 * 50 };
    for (int64_t columns = 2; 3 * columns <= MOST; columns += 48) {
        int64_t count = 3 * columns;
        char unaligned[1 + MOST * sizeof(double)];
        for (int64_t i = 0; i < count; i++)
            memcpy(unaligned + 1 + 8 * i, &(double){(double)i + 0.1}, 8);
        /* Column-major, with the columns in reverse. */
        tffi_array array = {sizeof array,
                            unaligned + 1 + 8 * (count - 3),
                            (int64_t[]){3, columns},
                            (int64_t[]){1, -3},
                            2,
                            TFFI_FLOAT64};
        tffi_value result,
            tensor = worked(tffi_tensor_copy_in(cx, &array, TFFI_FLOAT32, &result), &result);
        double out[MOST];
        worked(tffi_tensor_copy_out(cx, &tensor, TFFI_FLOAT64, TFFI_COLUMN_MAJOR, out, 8 * count,
                                    &result),
               &result);
        for (int64_t i = 0; i < count; i++) {
            int64_t origin = i % 3 + 3 * (columns - 1 - i / 3);
            cr_assert_eq(out[i], (float)((double)origin + 0.1));
        }
    }
}

Test(tensors, wrapped_memory_is_shared_and_given_back_once) {
    int32_t data[] = {1, 2, 3, 4, 5, 6};
    tffi_array array = array_of(data, NULL);
    tffi_value tensor;
    worked(tffi_tensor_wrap(cx, &array, count_deletion, &deletions, &tensor), &tensor);
    tffi_value view = CALL("neg_", CALL("t", tensor));
    tffi_release(&tensor);
    cr_assert(data[5] == -6 && deletions == 0);
    view.flags = 0;
    tffi_release(&view);
    cr_assert_eq(deletions, 1);

    tffi_context_set(cx, TFFI_QUEUE_DELETERS, 1);
    worked(tffi_tensor_wrap(cx, &array, count_deletion, &deletions, &tensor), &tensor);
    tffi_release(&tensor);
    cr_assert(FLOATS(1).flags & TFFI_DRAIN && deletions == 1);
    cr_assert(!(call("torchffi::drain", NULL, 0).flags & TFFI_DRAIN) && deletions == 2);
}

static void wrap_fails(tffi_array array, int32_t status, const char *mention) {
    tffi_value result;
    failed(tffi_tensor_wrap(cx, &array, count_deletion, &deletions, &result), &result, status,
           mention);
}

Test(tensors, a_bad_array_is_refused_and_stays_the_hosts) {
    int32_t data[7];
    const uint64_t size = sizeof(tffi_array);
    wrap_fails(array_of(data + 2, (int64_t[]){3, -1}), TFFI_ERROR_VALUE, "negative strides");
    wrap_fails(array_of((char *)data + 1, NULL), TFFI_ERROR_VALUE, "aligned");
    wrap_fails(array_of(NULL, NULL), TFFI_ERROR_USAGE, "`data`");
    wrap_fails(array_of(data, (int64_t[]){INT64_MAX, 1}), TFFI_ERROR_LIMIT, "more bytes");
    wrap_fails((tffi_array){size, data, (int64_t[]){-1}, NULL, 1}, TFFI_ERROR_VALUE,
               "negative size");
    wrap_fails((tffi_array){size, data, NULL, NULL, 1}, TFFI_ERROR_USAGE, "`shape`");
    wrap_fails((tffi_array){size, data, NULL, NULL, 0, 99}, TFFI_ERROR_VALUE, "dtype");
    wrap_fails((tffi_array){0}, TFFI_ERROR_USAGE, "`size`");
    cr_assert_eq(deletions, 0);
}

Test(tensors, an_array_serves_again_after_a_failed_description) {
    tffi_value stale = tffi_tagged(TFFI_TENSOR, 12345), tensor = FLOATS(1, 2), result;
    tffi_array array = {sizeof array};
    failed(tffi_tensor_describe(&stale, &array, &result), &result, TFFI_ERROR_STALE_HANDLE,
           "stale");
    worked(tffi_tensor_describe(&tensor, &array, &result), &result);
    cr_assert_eq(array.element_count, 2);
}

static void assert_is_still_two_by_three(tffi_value tensor) {
    tffi_array array = describe(tensor);
    cr_assert(array.rank == 2 && array.shape[0] == 2 && array.shape[1] == 3);
    ASSERT_ELEMENTS(tensor, 1, 3, 5, 2, 4, 6);
}

Test(tensors, a_resize_that_fails_leaves_the_tensor_as_it_was) {
    static int32_t data[] = {1, 2, 3, 4, 5, 6};
    tffi_array array = array_of(data, (int64_t[]){1, 2});
    tffi_value result, own = copy_in(array), many = tffi_int(1000);
    tffi_value shared = worked(tffi_tensor_wrap(cx, &array, NULL, NULL, &result), &result);
    tffi_value large = CALL("ones", many, tffi_named("dtype", tffi_dtype(TFFI_INT32)));
    FAILS(TFFI_ERROR_RUNTIME, "not resizable", "resize_", shared, many);
    assert_is_still_two_by_three(shared);
    FAILS(TFFI_ERROR_RUNTIME, "not resizable", "resize_as_", shared, large);
    assert_is_still_two_by_three(shared);
    FAILS(TFFI_ERROR_RUNTIME, "not resizable", "neg", large, tffi_named("out", shared));
    assert_is_still_two_by_three(shared);
    /* "Not resizable", or from libtorch 2.4, which doesn't try, "the size ... must match". */
    FAILS(TFFI_ERROR_RUNTIME, "siz", "unbind_copy", CALL("unsqueeze", large, tffi_int(0)),
          tffi_named("out", LIST(shared)));
    assert_is_still_two_by_three(shared);
    FAILS(TFFI_ERROR_MEMORY, "", "resize_", own, tffi_int(INT64_C(1) << 55));
    assert_is_still_two_by_three(own);

    tffi_value other = CALL("clone", large);
    FAILS(TFFI_ERROR_RUNTIME, "", "set_", other, CALL("torchffi::storage", shared), tffi_int(0),
          LIST(tffi_int(2000)));
    cr_assert_leq(describe(other).element_count, describe(other).data == data ? 6 : 1000);
}

Test(tensors, dlpack_shares_memory_in_both_versions) {
    tffi_value tensor = CALL("t", copy_in(array_of((int32_t[]){1, 2, 3, 4, 5, 6}, NULL))), result;
    for (int versioned = 0; versioned <= 1; versioned++) {
        void *managed;
        worked(tffi_dlpack_export(&tensor, versioned, &managed, &result), &result);
        const DLTensor *view = versioned ? &((DLManagedTensorVersioned *)managed)->dl_tensor
                                         : &((DLManagedTensor *)managed)->dl_tensor;
        cr_assert(view->dtype.code == kDLInt && view->dtype.bits == 32 && view->strides[1] == 3);
        tffi_value back = worked(tffi_dlpack_import(cx, managed, versioned, &result), &result);
        cr_assert_eq(describe(back).data, describe(tensor).data);
        ASSERT_ELEMENTS(back, 1, 4, 2, 5, 3, 6);
    }
    DLManagedTensorVersioned *read_only;
    worked(tffi_dlpack_export(&tensor, 1, (void **)&read_only, &result), &result);
    read_only->flags = DLPACK_FLAG_BITMASK_READ_ONLY;
    tffi_value copy = worked(tffi_dlpack_import(cx, read_only, 1, &result), &result);
    cr_assert_neq(describe(copy).data, describe(tensor).data);
    tffi_value learnt = CALL("requires_grad_", FLOATS(1));
    failed(tffi_dlpack_export(&learnt, 1, (void **)&read_only, &result), &result, TFFI_ERROR_VALUE,
           "detach");
}

Test(tensors, a_named_field_of_a_result_is_a_tensor_like_any_other) {
    tffi_value largest = CALL("max", FLOATS(1, 5), tffi_int(0)), result;
    void *managed;
    cr_assert_str_eq(largest.items[0].name, "values");
    worked(tffi_dlpack_export(&largest.items[0], 1, &managed, &result), &result);
    ASSERT_ELEMENTS(worked(tffi_dlpack_import(cx, managed, 1, &result), &result), 5);
    ASSERT_ELEMENTS(CALL("torchffi::tensor", largest), 5, 1);
}

Test(tensors, the_dtype_table_has_libtorchs_codes_and_sizes) {
    tffi_value dtypes = call("torchffi::dtypes", NULL, 0);
    cr_assert_geq(dtypes.count, 37);
    for (int64_t i = 0; i < dtypes.count; i++) {
        tffi_value name = field(dtypes.items[i], "name");
        tffi_value tensor = CALL("empty", tffi_int(1), tffi_named("dtype", name));
        cr_assert_eq(describe(tensor).dtype, field(dtypes.items[i], "code").integer);
        cr_assert_eq(describe(tensor).element_size, field(dtypes.items[i], "size").integer, "%s",
                     name.text);
        cr_assert_eq(CALL("is_floating_point", tensor).integer,
                     field(dtypes.items[i], "is_floating").integer);
        cr_assert_eq(CALL("is_complex", tensor).integer,
                     field(dtypes.items[i], "is_complex").integer);
    }
}

/* The numbers are those of PyTorch's torch.manual_seed(0); torch.rand(3). */
Test(tensors, seeds_generators_and_their_state_repeat_pytorchs_numbers) {
    CALL("torchffi::manual_seed", tffi_int(0));
    tffi_value state = call("torchffi::get_rng_state", NULL, 0);
    ASSERT_ELEMENTS(CALL("rand", tffi_int(2)), 0.4962566, 0.7682218);
    tffi_value generator = CALL("torchffi::generator", tffi_int(0));
    cr_assert_str_eq(generator.label, "Generator");
    ASSERT_ELEMENTS(CALL("rand", tffi_int(1), tffi_named("generator", generator)), 0.4962566);
    ASSERT_ELEMENTS(CALL("rand", tffi_int(1)), 0.0884774);
    CALL("torchffi::set_rng_state", state, generator);
    tffi_context_set(cx, TFFI_BOXED, 1);
    ASSERT_ELEMENTS(CALL("rand", tffi_int(1), tffi_named("generator", generator)), 0.4962566);
}
