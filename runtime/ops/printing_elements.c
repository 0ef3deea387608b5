/* Lays out a dense tensor's elements as PyTorch does: aligned, wrapped and summarised. */
#include <inttypes.h>
#include <math.h>

#include "ops/printing.h"

enum {
    SUMMARY_THRESHOLD = 1000, /* a tensor with more elements shows only its edges */
    EDGE = 3,
    MAX_RANK = 32,
    MAX_SHOWN = 1 << 20,
    NUMBER_SIZE = 32, /* holds any int64, any float in %e, and one below 1e8 in %f */
};

typedef enum { FIXED, WHOLE, SCIENTIFIC, SIGNED, UNSIGNED, BOOLEAN } notation;

typedef union {
    double real;
    int64_t integer;
} number;

/* One notation and width serve all the real parts, and another all the imaginary ones. */
typedef struct {
    notation notation;
    int width;
} style;

typedef struct {
    FILE *out;
    const int64_t *shape;
    int32_t rank;
    bool summarised;
    const number *next;
    int parts; /* numbers in an element: 2 if it is complex */
    style styles[2];
} printer;

static int format_number(char text[NUMBER_SIZE], notation notation, number value) {
    if (notation == BOOLEAN)
        return snprintf(text, NUMBER_SIZE, "%s", value.integer ? "True" : "False");
    if (notation == SIGNED)
        return snprintf(text, NUMBER_SIZE, "%" PRId64, value.integer);
    if (notation == UNSIGNED)
        return snprintf(text, NUMBER_SIZE, "%" PRIu64, (uint64_t)value.integer);
    if (isnan(value.real))
        return snprintf(text, NUMBER_SIZE, "nan");
    if (notation == WHOLE)
        return snprintf(text, NUMBER_SIZE, "%#.0f", value.real);
    return snprintf(text, NUMBER_SIZE, notation == FIXED ? "%.4f" : "%.4e", value.real);
}

/* Zeros, infinities and NaNs don't affect the notation or the width of floats. */
static bool affects_format(double real) { return isfinite(real) && real != 0; }

static notation float_notation(const number *values, int64_t count, int step) {
    double least = INFINITY, most = 0;
    bool whole = true;
    for (int64_t i = 0; i < count; i++) {
        double size = fabs(values[i * step].real);
        if (!affects_format(size))
            continue;
        least = fmin(least, size);
        most = fmax(most, size);
        whole = whole && size == ceil(size);
    }
    if (most / least > 1000 || most > 1e8 || least < 1e-4)
        return SCIENTIFIC;
    return whole ? WHOLE : FIXED;
}

static style choose_style(int32_t family, const number *values, int64_t count, int step) {
    static const notation of_integers[] = {[TFFI_FAMILY_BOOL] = BOOLEAN,
                                           [TFFI_FAMILY_SIGNED] = SIGNED,
                                           [TFFI_FAMILY_UNSIGNED] = UNSIGNED};
    bool is_float = family >= TFFI_FAMILY_FLOATING;
    style chosen = {is_float ? float_notation(values, count, step) : of_integers[family], 1};
    for (int64_t i = 0; i < count; i++) {
        char text[NUMBER_SIZE];
        if (is_float && !affects_format(values[i * step].real))
            continue;
        int width = format_number(text, chosen.notation, values[i * step]);
        chosen.width = width > chosen.width ? width : chosen.width;
    }
    return chosen;
}

static void write_element(printer *printer) {
    char text[NUMBER_SIZE];
    format_number(text, printer->styles[0].notation, *printer->next++);
    fprintf(printer->out, "%*s", printer->styles[0].width, text);
    if (printer->parts == 2) {
        format_number(text, printer->styles[1].notation, *printer->next++);
        fprintf(printer->out, "%s%sj", text[0] == '-' ? "" : "+", text);
    }
}

static void write_separator(FILE *out, int line_breaks, int indent) {
    fputc(',', out);
    for (int i = 0; i < line_breaks; i++)
        fputc('\n', out);
    fprintf(out, "%*s", line_breaks ? indent : 1, "");
}

static void write_block(printer *printer, int32_t dim, int indent) {
    if (dim == printer->rank) {
        write_element(printer);
        return;
    }
    bool is_row = dim == printer->rank - 1,
         is_cut = printer->summarised && printer->shape[dim] > 2L * EDGE;
    int element_width =
        printer->styles[0].width + 2 + (printer->parts == 2 ? printer->styles[1].width + 1 : 0);
    int per_line = (PRINTING_LINE_WIDTH - indent) / element_width;
    int64_t entries = is_cut ? 2 * EDGE + 1 : printer->shape[dim];
    fputc('[', printer->out);
    for (int64_t i = 0; i < entries; i++) {
        bool wraps = per_line < 1 || i % per_line == 0;
        if (i > 0)
            write_separator(printer->out, is_row ? wraps : printer->rank - dim - 1, indent + 1);
        if (is_cut && i == EDGE)
            fputs(is_row ? " ..." : "...", printer->out);
        else
            write_block(printer, dim + 1, indent + 1);
    }
    fputc(']', printer->out);
}

/* A view of only the edges. Each long dimension splits in two: the end, and the index within it. */
static tffi_value edges(tffi_job *job, tffi_value tensor, const tffi_array *array) {
    tffi_value shape[2 * MAX_RANK], strides[2 * MAX_RANK];
    int64_t rank = 0;
    for (int32_t dim = 0; dim < array->rank; dim++) {
        int64_t size = array->shape[dim];
        if (size > 2L * EDGE) {
            shape[rank] = tffi_int(2);
            strides[rank++] = tffi_int((size - EDGE) * array->strides[dim]);
            size = EDGE;
        }
        shape[rank] = tffi_int(size);
        strides[rank++] = tffi_int(array->strides[dim]);
    }
    return TFFI_CALL(job, "as_strided", tensor, tffi_list(shape, rank), tffi_list(strides, rank));
}

/* Reads the elements to show, in the widest dtype of their family, and picks their styles. False
 * if there are too many, or if libtorch has no cast from their dtype. */
static bool read_elements(tffi_job *job, tffi_value tensor, printer *printer) {
    static const int32_t widest[] = {[TFFI_FAMILY_BOOL] = TFFI_INT64,
                                     [TFFI_FAMILY_SIGNED] = TFFI_INT64,
                                     [TFFI_FAMILY_UNSIGNED] = TFFI_UINT64,
                                     [TFFI_FAMILY_FLOATING] = TFFI_FLOAT64,
                                     [TFFI_FAMILY_COMPLEX] = TFFI_COMPLEX128};
    tffi_array shown = job->api->describe(job, tensor);
    int32_t family = ops_api->dtype_info(shown.dtype)->family;
    if (job->status != TFFI_OK || shown.element_count > MAX_SHOWN || family > TFFI_FAMILY_COMPLEX)
        return false;
    printer->parts = family == TFFI_FAMILY_COMPLEX ? 2 : 1;
    int64_t count = shown.element_count * printer->parts;
    number *values = job->api->allocate(job, count, sizeof *values);
    job->api->copy_out(job, tensor, widest[family], TFFI_ROW_MAJOR, values,
                       count * (int64_t)sizeof *values);
    if (job->status != TFFI_OK) {
        if (job->status == TFFI_ERROR_NOT_IMPLEMENTED)
            job->api->recover(job);
        return false;
    }
    for (int part = 0; part < printer->parts; part++)
        printer->styles[part] =
            choose_style(family, values + part, shown.element_count, printer->parts);
    printer->next = values;
    return true;
}

bool printing_write_elements(tffi_job *job, FILE *out, tffi_value tensor, int indent) {
    tffi_array array = job->api->describe(job, tensor);
    printer printer = {.out = out, .shape = array.shape, .rank = array.rank};
    printer.summarised = array.element_count > SUMMARY_THRESHOLD;
    bool has_elements = job->status == TFFI_OK && tffi_device_type(array.device) != TFFI_META;
    if (has_elements && array.element_count == 0) {
        fputs("[]", out);
        return true;
    }
    if (has_elements && array.rank <= MAX_RANK &&
        read_elements(job, printer.summarised ? edges(job, tensor, &array) : tensor, &printer)) {
        write_block(&printer, 0, indent);
        return true;
    }
    fputs("...", out);
    return false;
}
