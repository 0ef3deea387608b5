/* Prints a tensor of any layout as PyTorch does: its contents, then notes on what they omit. */
#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>

#include "ops/inspect.h"
#include "ops/ops.h"
#include "ops/printing.h"

enum { MAX_NOTES = 12, INDENT = sizeof "tensor(" - 1 };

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
    const char *notes[MAX_NOTES];
    int note_count;
} page;

#define NOTE(page, ...)                                                                            \
    ((page)->notes[(page)->note_count++] = (page)->job->api->format((page)->job, __VA_ARGS__).text)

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

static void note_size(page *p) { NOTE(p, "size=%s", shape_text(p->job, &p->array)); }

/* Elements that are on the page tell the default dtype of their family. */
static void note_dtype(page *p, bool elements_shown) {
    int32_t dtype = p->array.dtype;
    bool is_default = dtype == TFFI_INT64 || dtype == TFFI_BOOLEAN || dtype == TFFI_COMPLEX64;
    if (dtype != TFFI_FLOAT32 && !(elements_shown && is_default))
        NOTE(p, "dtype=torch.%s", ops_api->code_name(TFFI_DTYPE, dtype));
}

static void write_dense(page *p, tffi_value dense) {
    bool is_read = printing_write_elements(p->job, p->out, dense, INDENT);
    bool is_empty = p->array.element_count == 0;
    if (!is_read || (is_empty && p->array.rank != 1))
        note_size(p);
    note_dtype(p, is_read && !is_empty);
}

static void write_sparse(page *p, const char *const *parts) {
    tffi_job *job = p->job;
    for (int i = 0; parts[i] && job->status == TFFI_OK; i++) {
        tffi_value part = TFFI_CALL(job, parts[i], p->tensor);
        tffi_array array = job->api->describe(job, part);
        if (i > 0)
            fprintf(p->out, ",\n%*s", INDENT, "");
        int opening = fprintf(p->out, "%s=tensor(", parts[i] + (parts[i][0] == '_'));
        bool is_read = printing_write_elements(job, p->out, part, INDENT + opening);
        if (!is_read || array.element_count == 0)
            fprintf(p->out, ", size=%s", shape_text(job, &array));
        fputc(')', p->out);
    }
    note_size(p);
    NOTE(p, "nnz=%" PRId64, TFFI_CALL(job, "_nnz", p->tensor).integer);
    note_dtype(p, true);
}

/* The fewest digits that read back as this number, as in Python. */
static const char *shortest(tffi_job *job, double real) {
    for (int digits = 15;; digits++) {
        const char *text = job->api->format(job, "%.*g", digits, real).text;
        if (digits == 17 || strtod(text, NULL) == real)
            return !strpbrk(text, ".ein") ? job->api->format(job, "%s.0", text).text : text;
    }
}

static void write_quantized(page *p) {
    tffi_job *job = p->job;
    printing_write_elements(job, p->out, TFFI_CALL(job, "dequantize", p->tensor), INDENT);
    note_size(p);
    note_dtype(p, true);
    int64_t scheme = TFFI_CALL(job, "qscheme", p->tensor).integer;
    NOTE(p, "quantization_scheme=torch.%s", quantization_schemes[scheme]);
    if (strstr(quantization_schemes[scheme], "per_tensor")) {
        NOTE(p, "scale=%s", shortest(job, TFFI_CALL(job, "q_scale", p->tensor).real));
        NOTE(p, "zero_point=%" PRId64, TFFI_CALL(job, "q_zero_point", p->tensor).integer);
        return;
    }
    tffi_value scales = TFFI_CALL(job, "q_per_channel_scales", p->tensor);
    tffi_value zero_points = TFFI_CALL(job, "q_per_channel_zero_points", p->tensor);
    NOTE(p, "scale=%s", TFFI_CALL(job, "torchffi::format", scales).text);
    NOTE(p, "zero_point=%s", TFFI_CALL(job, "torchffi::format", zero_points).text);
    NOTE(p, "axis=%" PRId64, TFFI_CALL(job, "q_per_channel_axis", p->tensor).integer);
}

static void note_gradient(page *p) {
    tffi_value function = TFFI_CALL(p->job, "autograd::grad_fn", p->tensor);
    if (function.kind == TFFI_STRING) {
        const char *colon = strrchr(function.text, ':');
        NOTE(p, "grad_fn=<%s>", colon ? colon + 1 : function.text);
    } else {
        NOTE(p, "requires_grad=True");
    }
}

/* Notes follow the contents, and move to a new line when they don't fit. */
static void write_notes(page *p) {
    if (p->job->status != TFFI_OK || fflush(p->out) != 0)
        return;
    const char *line_break = strrchr(p->text, '\n');
    size_t column = strlen(line_break ? line_break + 1 : p->text) + 2;
    for (int i = 0; i < p->note_count; i++) {
        size_t length = strlen(p->notes[i]);
        if (column + length + 2 > PRINTING_LINE_WIDTH ||
            (i == 0 && p->array.layout == TFFI_SPARSE_COO)) {
            fprintf(p->out, ",\n%*s%s", INDENT, "", p->notes[i]);
            column = INDENT + length;
        } else {
            fprintf(p->out, ", %s", p->notes[i]);
            column += length + 2;
        }
    }
}

static void write_tensor(page *p) {
    tffi_job *job = p->job;
    int32_t layout = p->array.layout;
    if (tffi_device_type(p->array.device) != TFFI_CPU)
        NOTE(p, "device='%s'",
             job->api->copy(job, tffi_tagged(TFFI_DEVICE, p->array.device)).label);
    fputs("tensor(", p->out);
    if (inspect_sparse_parts(layout))
        write_sparse(p, inspect_sparse_parts(layout));
    else if (ops_api->dtype_info(p->array.dtype)->family == TFFI_FAMILY_QUANTIZED)
        write_quantized(p);
    else
        write_dense(p, layout == TFFI_STRIDED ? p->tensor : TFFI_CALL(job, "to_dense", p->tensor));
    if (layout != TFFI_STRIDED)
        NOTE(p, "layout=torch.%s", ops_api->code_name(TFFI_LAYOUT, layout));
    if (p->array.requires_grad)
        note_gradient(p);
    write_notes(p);
    fputc(')', p->out);
}

static void write_nested(page *p) {
    tffi_value parts = TFFI_CALL(p->job, "unbind", TFFI_CALL(p->job, "detach", p->tensor));
    fputs("nested_tensor([\n  ", p->out);
    for (int64_t i = 0; i < parts.count && p->job->status == TFFI_OK; i++) {
        tffi_value text = TFFI_CALL(p->job, "torchffi::format", parts.items[i]);
        fputs(i ? ",\n  " : "", p->out);
        for (int64_t at = 0; at < text.count; at++)
            fprintf(p->out, text.text[at] == '\n' ? "%c  " : "%c", text.text[at]);
    }
    fputs("\n])", p->out);
}

static tffi_value format(tffi_job *job, const tffi_value *args) {
    page p = {.job = job, .tensor = args[0], .array = job->api->describe(job, args[0])};
    bool is_nested = job->status == TFFI_ERROR_NOT_IMPLEMENTED; /* it has no shape to describe */
    if (is_nested)
        job->api->recover(job);
    job->api->set(job, TFFI_GRAD, 0);
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    p.out = plain ? open_memstream(&p.text, &p.length) : NULL;
    bool is_whole = false;
    if (p.out) {
        locale_t hosts = uselocale(plain);
        (is_nested ? write_nested : write_tensor)(&p);
        uselocale(hosts);
        is_whole = !ferror(p.out);
        is_whole = fclose(p.out) == 0 && is_whole && p.text;
    }
    tffi_value text = is_whole ? job->api->format(job, "%s", p.text)
                               : TFFI_FAIL(job, TFFI_ERROR_MEMORY, "no memory to print a tensor");
    free(p.text);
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
