/* One run of bytes if both arrays are row-major, and else one element at a time. */
#include "core/elements.h"

#include "codes.h"
#include "core/tensors.h"
#include "dtypes.h"

/* libtorch shares no copy of the first many elements among its threads, so memmove does as well.
 * Past the second, its loops have made up for its setting out. */
enum { LONGEST_RUN = 32768, MOST_ONE_BY_ONE = 128 };

typedef struct side {
    int32_t dtype, size;
    bool is_row_major;
    int64_t steps[TENSORS_MAX_RANK]; /* in bytes */
} side;

static void measure(const tffi_array *array, const tffi_array *like, side *found) {
    found->dtype = array->dtype;
    found->size = dtypes_get(array->dtype)->size;
    found->is_row_major = true;
    int64_t dense = 1;
    for (int32_t i = like->rank; i-- > 0; dense *= like->shape[i]) {
        int64_t stride = array->strides && like->shape[i] > 1 ? array->strides[i] : dense;
        found->is_row_major &= stride == dense;
        found->steps[i] = stride * found->size;
    }
}

static void copy_one(const side *target, char *to, const side *source, const char *from) {
    float narrow;
    double wide;
    if (target->dtype == source->dtype) {
        memmove(to, from, (size_t)target->size);
    } else if (target->dtype == TFFI_FLOAT64) {
        memcpy(&narrow, from, sizeof narrow);
        memcpy(to, &(double){narrow}, sizeof wide);
    } else {
        memcpy(&wide, from, sizeof wide);
        memcpy(to, &(float){(float)wide}, sizeof narrow);
    }
}

static void copy_each(const tffi_array *like, int32_t dim, const side *target, char *to,
                      const side *source, const char *from) {
    if (dim == like->rank)
        copy_one(target, to, source, from);
    for (int64_t i = 0; dim < like->rank && i < like->shape[dim]; i++)
        copy_each(like, dim + 1, target, to + i * target->steps[dim], source,
                  from + i * source->steps[dim]);
}

static bool is_real(int32_t type) { return type == TFFI_FLOAT32 || type == TFFI_FLOAT64; }

bool elements_copy(const tffi_array *to, const tffi_array *from, int64_t count) {
    /* A host's bool may be any byte, and libtorch's copy makes it 0 or 1. */
    bool is_cast = to->dtype != from->dtype;
    if (!to->data || !from->data || to->device != TFFI_CPU || from->device != TFFI_CPU ||
        count == 0 || count > LONGEST_RUN || to->dtype == TFFI_BOOLEAN ||
        (is_cast && !(is_real(to->dtype) && is_real(from->dtype))))
        return false;
    side target, source;
    measure(to, to, &target);
    measure(from, to, &source);
    if (!is_cast && target.is_row_major && source.is_row_major)
        memmove(to->data, from->data, (size_t)(count * target.size));
    else if (count <= MOST_ONE_BY_ONE)
        copy_each(to, 0, &target, to->data, &source, from->data);
    else
        return false;
    return true;
}
