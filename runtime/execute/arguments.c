/* Writes each of the forms in cxx_form, and has the bridge build the objects that C can't. */
#include "execute/arguments.h"

#include "codes.h"

/* Below this, a SymInt's bits are a pointer. */
#define LEAST_INLINE_SYMINT (-(INT64_C(1) << 62))

static void note_tensors(writer *writer, void *const *tensors, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (UNLIKELY(tensors[i] == bridge.undefined_tensor))
            continue;
        bridge_traits traits = bridge.tensor_traits(tensors[i]);
        writer->traits |= traits.bits;
        writer->element_count +=
            traits.element_count < INT32_MAX ? traits.element_count : INT32_MAX;
    }
}

static uint64_t number_word(writer *writer, bool is_symint, const tffi_value *number) {
    writer->needs_boxing |= is_symint && number->integer < LEAST_INLINE_SYMINT;
    return number->a;
}

static const uint64_t *number_words(writer *writer, bool are_symints, const tffi_value *list,
                                    argument_storage *storage) {
    uint64_t *words = list->count <= STORAGE_ITEMS
                          ? storage->items
                          : job_allocate(writer->job, list->count, sizeof *words);
    for (int64_t i = 0; words && i < list->count; i++)
        words[i] = number_word(writer, are_symints, &list->items[i]);
    return words;
}

static void write_payload(writer *writer, cxx_form form, const tffi_value *value, uint64_t *place,
                          argument_storage *storage) {
    if (form == CXX_TENSOR) {
        note_tensors(writer, value->data, 1);
        *place = *(const uint64_t *)value->data;
    } else if (form <= CXX_SYMINT) {
        *place = number_word(writer, form == CXX_SYMINT, value);
    } else if (form == CXX_TENSORS) {
        note_tensors(writer, value->data, value->count);
        place[0] = value->a;
        place[1] = value->b;
    } else if (form >= CXX_WORDS) {
        place[0] = (uintptr_t)number_words(writer, form == CXX_SYMINTS, value, storage);
        place[1] = value->b;
    } else if (form == CXX_DEVICE) {
        *place = (uint8_t)tffi_device_type(value->integer) |
                 (uint64_t)(uint8_t)codes_device_index(value->integer) << 8;
    } else {
        *place = 0;
        for (int64_t i = 0; i < value->count; i++)
            *place |= value->items[i].a << 8 * i;
    }
}

void arguments_write(writer *writer, const cxx_type *type, const tffi_value *value, uint64_t *words,
                     argument_storage *storage) {
    if (LIKELY(type->form == CXX_TENSOR && !type->optional)) {
        note_tensors(writer, value->data, 1);
        *words = value->a;
        return;
    }
    uint64_t *place = type->by_address ? storage->object : words;
    *words = (uintptr_t)place;
    if (value->kind == TFFI_NONE) {
        place[type->payload / 8] = 0;
        return;
    }
    if (type->form != CXX_BUILT)
        write_payload(writer, type->form, value, place, storage);
    if (type->build && !writer->job->status)
        type->build(writer->job, value, place);
    if (type->optional) /* its flag is the byte after its payload */
        ((uint8_t *)place)[type->payload] = true;
    if (UNLIKELY(type->destroy) && !writer->job->status) {
        storage->destroy = type->destroy;
        storage->earlier = writer->to_destroy;
        writer->to_destroy = storage;
    }
}

void arguments_destroy(argument_storage *storage) {
    for (; UNLIKELY(storage); storage = storage->earlier)
        storage->destroy(storage->object);
}
