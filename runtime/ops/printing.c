/* Prints a tensor of any layout as PyTorch does: its elements, then suffixes such as `dtype=`. */
#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>

#include "ops/inspect.h"
#include "ops/printing.h"

enum { MAX_SUFFIXES = 12, INDENT = sizeof "tensor(" - 1 };

static const char *const quantization_schemes[] = {"per_tensor_affine", "per_channel_affine",
                                                   "per_tensor_symmetric", "per_channel_symmetric",
                                                   "per_channel_affine_float_qparams"};

typedef struct {
    tffi_job *job;
    FILE *out;
    char *text; /* what `out` held at its last flush */
    size_t length;
    tffi_value tensor;
    tffi_array array;
    const char *suffixes[MAX_SUFFIXES];
    int suffix_count;
} printout;

#define SUFFIX(self, ...)                                                                          \
    ((self)->suffixes[(self)->suffix_count++] =                                                    \
         (self)->job->api->format((self)->job, __VA_ARGS__).text)

/* A shape as Python writes a tuple. */
static const char *shape_text(tffi_job *job, const tffi_array *array) {
    enum { SIZE_LENGTH = sizeof ", 9223372036854775807" };
    char *text = job->api->allocate(job, array->rank + 1, SIZE_LENGTH), *end = text;
    if (!text)
        return "";
    for (int32_t dim = 0; dim < array->rank; dim++)
        end += snprintf(end, SIZE_LENGTH, "%s%" PRId64, dim ? ", " : "", array->shape[dim]);
    return job->api->format(job, "(%s%s)", text, array->rank == 1 ? "," : "").text;
}

static void add_size(printout *self) {
    SUFFIX(self, "size=%s", shape_text(self->job, &self->array));
}

/* A default dtype is left out where the printed elements imply it. */
static void add_dtype(printout *self, bool elements_shown) {
    int32_t dtype = self->array.dtype;
    bool is_default = dtype == TFFI_INT64 || dtype == TFFI_BOOLEAN || dtype == TFFI_COMPLEX64;
    if (dtype != TFFI_FLOAT32 && !(elements_shown && is_default))
        SUFFIX(self, "dtype=torch.%s", ops_api->code_name(TFFI_DTYPE, dtype));
}

static void write_dense(printout *self, tffi_value dense) {
    bool is_read = printing_write_elements(self->job, self->out, dense, INDENT);
    bool is_empty = self->array.element_count == 0;
    if (!is_read || (is_empty && self->array.rank != 1))
        add_size(self);
    add_dtype(self, is_read && !is_empty);
}

static void write_sparse(printout *self, const char *const *parts) {
    tffi_job *job = self->job;
    for (int i = 0; parts[i] && job->status == TFFI_OK; i++) {
        tffi_value part = TFFI_CALL(job, parts[i], self->tensor);
        tffi_array array = job->api->describe(job, part);
        if (i > 0)
            fprintf(self->out, ",\n%*s", INDENT, "");
        int opening = fprintf(self->out, "%s=tensor(", parts[i] + (parts[i][0] == '_'));
        bool is_read = printing_write_elements(job, self->out, part, INDENT + opening);
        if (!is_read || array.element_count == 0)
            fprintf(self->out, ", size=%s", shape_text(job, &array));
        fputc(')', self->out);
    }
    add_size(self);
    SUFFIX(self, "nnz=%" PRId64, TFFI_CALL(job, "_nnz", self->tensor).integer);
    add_dtype(self, true);
}

/* The fewest digits that read back as this number, as in Python. */
static const char *shortest(tffi_job *job, double real) {
    for (int digits = 15;; digits++) {
        const char *text = job->api->format(job, "%.*g", digits, real).text;
        if (digits == 17 || strtod(text, NULL) == real)
            return !strpbrk(text, ".ein") ? job->api->format(job, "%s.0", text).text : text;
    }
}

static void write_quantized(printout *self) {
    tffi_job *job = self->job;
    printing_write_elements(job, self->out, TFFI_CALL(job, "dequantize", self->tensor), INDENT);
    add_size(self);
    add_dtype(self, true);
    int64_t scheme = TFFI_CALL(job, "qscheme", self->tensor).integer;
    SUFFIX(self, "quantization_scheme=torch.%s", quantization_schemes[scheme]);
    if (strstr(quantization_schemes[scheme], "per_tensor")) {
        SUFFIX(self, "scale=%s", shortest(job, TFFI_CALL(job, "q_scale", self->tensor).real));
        SUFFIX(self, "zero_point=%" PRId64, TFFI_CALL(job, "q_zero_point", self->tensor).integer);
        return;
    }
    tffi_value scales = TFFI_CALL(job, "q_per_channel_scales", self->tensor);
    tffi_value zero_points = TFFI_CALL(job, "q_per_channel_zero_points", self->tensor);
    SUFFIX(self, "scale=%s", TFFI_CALL(job, "torchffi::format", scales).text);
    SUFFIX(self, "zero_point=%s", TFFI_CALL(job, "torchffi::format", zero_points).text);
    SUFFIX(self, "axis=%" PRId64, TFFI_CALL(job, "q_per_channel_axis", self->tensor).integer);
}

static void add_gradient(printout *self) {
    tffi_value function = TFFI_CALL(self->job, "autograd::grad_fn", self->tensor);
    if (function.kind == TFFI_STRING) {
        const char *colon = strrchr(function.text, ':');
        SUFFIX(self, "grad_fn=<%s>", colon ? colon + 1 : function.text);
    } else {
        SUFFIX(self, "requires_grad=True");
    }
}

/* Suffixes follow the elements, and move to a new line when they don't fit. */
static void write_suffixes(printout *self) {
    if (self->job->status != TFFI_OK || fflush(self->out) != 0)
        return;
    const char *line_break = strrchr(self->text, '\n');
    size_t column = strlen(line_break ? line_break + 1 : self->text) + 2;
    for (int i = 0; i < self->suffix_count; i++) {
        size_t length = strlen(self->suffixes[i]);
        if (column + length + 2 > PRINTING_LINE_WIDTH ||
            (i == 0 && self->array.layout == TFFI_SPARSE_COO)) {
            fprintf(self->out, ",\n%*s%s", INDENT, "", self->suffixes[i]);
            column = INDENT + length;
        } else {
            fprintf(self->out, ", %s", self->suffixes[i]);
            column += length + 2;
        }
    }
}

static void write_tensor(printout *self) {
    tffi_job *job = self->job;
    int32_t layout = self->array.layout;
    if (tffi_device_type(self->array.device) != TFFI_CPU)
        SUFFIX(self, "device='%s'",
               job->api->copy(job, tffi_tagged(TFFI_DEVICE, self->array.device)).label);
    fputs("tensor(", self->out);
    if (inspect_sparse_parts(layout))
        write_sparse(self, inspect_sparse_parts(layout));
    else if (ops_api->dtype_info(self->array.dtype)->family == TFFI_FAMILY_QUANTIZED)
        write_quantized(self);
    else
        write_dense(self, layout == TFFI_STRIDED ? self->tensor
                                                 : TFFI_CALL(job, "to_dense", self->tensor));
    if (layout != TFFI_STRIDED)
        SUFFIX(self, "layout=torch.%s", ops_api->code_name(TFFI_LAYOUT, layout));
    if (self->array.requires_grad)
        add_gradient(self);
    write_suffixes(self);
    fputc(')', self->out);
}

static void write_nested(printout *self) {
    tffi_value parts = TFFI_CALL(self->job, "unbind", TFFI_CALL(self->job, "detach", self->tensor));
    fputs("nested_tensor([\n  ", self->out);
    for (int64_t i = 0; i < parts.count && self->job->status == TFFI_OK; i++) {
        tffi_value text = TFFI_CALL(self->job, "torchffi::format", parts.items[i]);
        fputs(i ? ",\n  " : "", self->out);
        for (int64_t k = 0; k < text.count; k++)
            fprintf(self->out, text.text[k] == '\n' ? "%c  " : "%c", text.text[k]);
    }
    fputs("\n])", self->out);
}

static tffi_value format(tffi_job *job, const tffi_value *args) {
    printout self = {.job = job, .tensor = args[0], .array = job->api->describe(job, args[0])};
    bool is_nested = job->status == TFFI_ERROR_NOT_IMPLEMENTED; /* it has no shape to describe */
    if (is_nested)
        job->api->recover(job);
    job->api->set(job, TFFI_GRAD, 0);
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    self.out = plain ? open_memstream(&self.text, &self.length) : NULL;
    bool is_whole = false;
    if (self.out) {
        locale_t host_locale = uselocale(plain);
        (is_nested ? write_nested : write_tensor)(&self);
        uselocale(host_locale);
        is_whole = !ferror(self.out);
        is_whole = fclose(self.out) == 0 && is_whole && self.text;
    }
    tffi_value text = is_whole ? job->api->format(job, "%s", self.text)
                               : TFFI_FAIL(job, TFFI_ERROR_MEMORY, "no memory to print a tensor");
    free(self.text);
    if (plain)
        freelocale(plain);
    return text;
}

const tffi_op_def printing_ops[] = {
    {.schema = "torchffi::format(Tensor self) -> str",
     .kernel = format,
     .doc = "The text that PyTorch prints for a tensor, whatever the locale. Past 1,000 elements, "
            "only the three at each end of a dimension are read and shown.",
     .flags = TFFI_OP_QUICK},
    {0},
};
