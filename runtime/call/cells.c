/* Writes each of the forms in cxx_form, and has the bridge build the objects that C can't. */
#include "call/cells.h"

#include "codes.h"

/* Below this, a SymInt's bits are a pointer. */
#define LEAST_INLINE_SYMINT (-(INT64_C(1) << 62))

/* The handle's own at::Tensor, which the call borrows. */
static void **borrow(writer *to, const tffi_value *value) {
    slot *pinned = job_pin(to->job, value, TFFI_TENSOR);
    if (UNLIKELY(!pinned))
        return NULL;
    bridge_traits traits = bridge.tensor_traits(pinned->pointer);
    to->traits |= traits.bits;
    to->element_count += traits.element_count < INT32_MAX ? traits.element_count : INT32_MAX;
    if (!to->first_tensor)
        to->first_tensor = pinned->pointer;
    return &pinned->pointer;
}

static void **tensor_of(writer *to, const tffi_value *value) {
    return LIKELY(value->kind == TFFI_TENSOR) ? borrow(to, value) : to->number;
}

static uint64_t tensor_word(writer *to, const tffi_value *value) {
    if (value->kind == TFFI_NONE)
        return (uintptr_t)bridge.undefined_tensor;
    void **tensor = tensor_of(to, value);
    return tensor ? (uintptr_t)*tensor : 0;
}

/* A lone int is a list of one. */
static void write_list(writer *to, cxx_form form, const tffi_value *list, uint64_t *place,
                       cell *room) {
    const tffi_value *items = list->kind == TFFI_LIST ? list->items : list;
    int64_t count = list->kind == TFFI_LIST ? list->count : 1;
    uint64_t *words =
        count <= CELL_ITEMS ? room->items : job_allocate(to->job, count, sizeof *words);
    for (int64_t i = 0; words && i < count; i++) {
        words[i] = form == CXX_TENSORS ? tensor_word(to, &items[i]) : items[i].a;
        if (UNLIKELY((int64_t)words[i] < LEAST_INLINE_SYMINT) && form == CXX_SYMINTS)
            to->needs_boxing = true;
    }
    place[0] = (uintptr_t)words;
    place[1] = (uint64_t)count;
}

static void write_payload(writer *to, cxx_form form, const tffi_value *value, uint64_t *place,
                          cell *room) {
    if (form == CXX_TENSOR) {
        *place = tensor_word(to, value);
    } else if (form <= CXX_SYMINT) {
        *place = value->a;
        if (UNLIKELY(value->integer < LEAST_INLINE_SYMINT) && form == CXX_SYMINT)
            to->needs_boxing = true;
    } else if (form >= CXX_WORDS) {
        write_list(to, form, value, place, room);
    } else if (form == CXX_DEVICE) {
        *place = (uint8_t)codes_device_type(value->integer) |
                 (uint64_t)(uint8_t)codes_device_index(value->integer) << 8;
    } else {
        *place = 0;
        for (int64_t i = 0; i < value->count; i++)
            *place |= value->items[i].a << 8 * i;
    }
}

/* An optional's flag is the byte after its payload. It is written as part of a whole word, since
 * the processor stalls on reading a word that was written in pieces. */
static void engage(const cxx_type *type, uint64_t *place) {
    uint64_t *word = &place[type->payload / 8], flag = UINT64_C(1) << 8 * (type->payload % 8);
    *word = type->payload % 8 ? (*word & (flag - 1)) | flag : flag;
}

bool cells_write(writer *to, const cxx_type *type, const tffi_value *value, uint64_t *words,
                 cell *room) {
    if (LIKELY(type->form == CXX_TENSOR && !type->optional)) {
        *words = (uintptr_t)tensor_of(to, value);
        return false;
    }
    uint64_t *place = type->by_address ? room->object : words;
    *words = (uintptr_t)place;
    if (value->kind == TFFI_NONE) {
        place[type->payload / 8] = 0;
        return false;
    }
    if (type->form != CXX_BUILT)
        write_payload(to, type->form, value, place, room);
    if (type->build && !to->job->status)
        type->build(to->job, value, place);
    if (type->optional)
        engage(type, place);
    return UNLIKELY(type->destroy) && !to->job->status;
}
