/* Has R collect garbage when the runtime asks, at a moment when few tensors would survive.
 *
 * R collects its young values much faster than all, but whatever survives is no longer young, and
 * then takes a full collection to free. A call's operands survive. So a collection waits for the
 * next call, and then, within a limit, for one that doesn't go on from the last result. */
#include "binding.h"

enum { MOST_BYTES_WAITED_FOR = 128 << 20 };

static bool is_due;
static uint64_t last_result; /* its handle, or 0 if the collection shouldn't wait for it */
static int64_t waited_bytes; /* of the results since the collection became due */

void collector_note(const tffi_value *result) {
    waited_bytes = is_due ? waited_bytes : 0;
    is_due = true;
    last_result = 0;
    tffi_array array = {.size = sizeof array};
    tffi_value failure;
    if (result->kind != TFFI_TENSOR)
        return;
    if (tffi_tensor_describe(result, &array, &failure) != TFFI_OK) {
        tffi_release(&failure);
    } else if (array.element_count <= (MOST_BYTES_WAITED_FOR - waited_bytes) / array.element_size) {
        waited_bytes += array.element_count * array.element_size;
        last_result = result->handle;
    }
}

void collector_run_if_due(const tffi_value *operands, R_xlen_t count) {
    if (!is_due)
        return;
    for (R_xlen_t i = 0; i < count; i++)
        if (operands[i].kind == TFFI_TENSOR && operands[i].handle == last_result)
            return;
    is_due = false;
    call_package("collect_young", R_NilValue);
    if (Rf_asLogical(call_answer_notice("torchffi::collected"))) {
        R_gc();
        call_answer_notice("torchffi::collected");
    }
}
