/* A young collection is much faster than a full one, but whatever survives it is no longer young,
 * and then takes a full collection to free. A call's operands survive. So a collection waits,
 * within a limit, for a call that doesn't go on from the last result: the start of a new
 * expression. */
#include "core/collector.h"

#include "core/memory.h"
#include "core/notices.h"

static bool continues_expression(const tffi_context *cx, const tffi_value *args, int64_t count) {
    for (int64_t i = 0; args && i < count; i++)
        if (args[i].kind == TFFI_TENSOR && args[i].handle == cx->last_result)
            return true;
    return false;
}

OUT_OF_LINE static void collect_if_ready(tffi_context *cx, const tffi_value *args, int64_t count) {
    if (continues_expression(cx, args, count) && !memory_is_overdue())
        return;
    cx->settings.collect(false);
    if (memory_collected()) {
        cx->settings.collect(true);
        memory_collected();
    }
}

int32_t collector_call(tffi_context *cx, const tffi_value *args, int64_t count,
                       int32_t (*attempt)(const void *data), const void *data, tffi_value *result) {
    if (UNLIKELY(atomic_load_explicit(&notices_raised, memory_order_relaxed) & TFFI_COLLECT))
        collect_if_ready(cx, args, count);
    int32_t status = attempt(data);
    if (UNLIKELY(status == TFFI_ERROR_MEMORY) && result->flags & TFFI_RETRY) {
        tffi_release(result);
        cx->settings.collect(true);
        status = attempt(data);
        result->flags &= ~(uint32_t)TFFI_RETRY;
    }
    cx->last_result = status == TFFI_OK && result->kind == TFFI_TENSOR ? result->handle : 0;
    return status;
}
