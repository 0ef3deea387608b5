/* What becomes of memory that DLPack shares, whatever is done to its tensor. */
#include <dlpack/dlpack.h>

#include "support.h"

SUITE(dlpack);

static DLManagedTensorVersioned *share(tffi_value tensor) {
    void *managed;
    tffi_value result;
    worked(tffi_dlpack_export(&tensor, 1, &managed, &result), &result);
    return managed;
}

Test(dlpack, shared_memory_cannot_move_until_its_last_consumer_is_done) {
    tffi_value tensor = CALL("ones", tffi_int(3)), larger = tffi_int(1000);
    DLManagedTensorVersioned *first = share(tensor), *second = share(CALL("detach", tensor));
    first->deleter(first);
    FAILS(TFFI_ERROR_RUNTIME, "not resizable", "resize_", tensor, larger);
    cr_assert_eq(((const float *)second->dl_tensor.data)[2], 1);
    second->deleter(second);
    cr_assert_eq(describe(CALL("resize_", tensor, larger)).element_count, 1000);
}

Test(dlpack, shared_memory_outlives_its_tensors_use_of_it) {
    tffi_value tensor = CALL("ones", tffi_int(3));
    DLManagedTensorVersioned *shared = share(tensor);
    CALL("set_", tensor, CALL("zeros", tffi_int(3)));
    CALL("zeros", tffi_int(3));
    cr_assert_eq(((const float *)shared->dl_tensor.data)[0], 1);
    shared->deleter(shared);
}
