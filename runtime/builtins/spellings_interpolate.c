/* torch.nn.functional.interpolate, which picks one of libtorch's resampling ops. */
#include <stdbool.h>

#include "builtins/builtins.h"
#include "text.h"

enum { MAX_SPATIAL_DIMS = 3 };
enum { INPUT, SIZE, SCALE_FACTOR, MODE, ALIGN_CORNERS, RECOMPUTE, ANTIALIAS };

typedef struct {
    const char *name;
    const char *ops[MAX_SPATIAL_DIMS]; /* by the count of spatial dimensions */
    const char *antialiased;           /* for two of them */
    enum { NEAREST, INTERPOLATING, POOLING } family;
} mode;

static const mode modes[] = {
    {"nearest",
     {"upsample_nearest1d.vec", "upsample_nearest2d.vec", "upsample_nearest3d.vec"},
     NULL,
     NEAREST},
    {"nearest-exact",
     {"_upsample_nearest_exact1d.vec", "_upsample_nearest_exact2d.vec",
      "_upsample_nearest_exact3d.vec"},
     NULL,
     NEAREST},
    {"area", {"adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d"}, NULL, POOLING},
    {"linear", {"upsample_linear1d.vec"}, NULL, INTERPOLATING},
    {"bilinear", {NULL, "upsample_bilinear2d.vec"}, "_upsample_bilinear2d_aa.vec", INTERPOLATING},
    {"bicubic", {NULL, "upsample_bicubic2d.vec"}, "_upsample_bicubic2d_aa.vec", INTERPOLATING},
    {"trilinear", {NULL, NULL, "upsample_trilinear3d.vec"}, NULL, INTERPOLATING},
    {"lanczos", {NULL}, "_upsample_lanczos2d_aa.vec", INTERPOLATING},
};

static const mode *find_mode(tffi_job *job, tffi_value name) {
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (text_is(name.text, (size_t)name.count, modes[i].name))
            return &modes[i];
    TFFI_FAIL(job, TFFI_ERROR_VALUE,
              "mode must be nearest, nearest-exact, area, linear, bilinear, bicubic, trilinear or "
              "lanczos");
    return NULL;
}

static const char *choose_op(tffi_job *job, const mode *mode, int dims, const tffi_value *args) {
    const char *op = NULL;
    if (args[ANTIALIAS].integer)
        op = dims == 2 ? mode->antialiased : NULL;
    else if (dims >= 1 && dims <= MAX_SPATIAL_DIMS)
        op = mode->ops[dims - 1];
    if (!op)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "mode %s %s antialias takes no %d-dimensional input",
                  mode->name, args[ANTIALIAS].integer ? "with" : "without", dims + 2);
    if (mode->family != INTERPOLATING && args[ALIGN_CORNERS].kind != TFFI_NONE)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "align_corners has no meaning in mode %s", mode->name);
    if ((args[SIZE].kind == TFFI_NONE) == (args[SCALE_FACTOR].kind == TFFI_NONE))
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "give exactly one of size and scale_factor");
    if (args[SIZE].kind != TFFI_NONE && args[RECOMPUTE].kind == TFFI_BOOL &&
        args[RECOMPUTE].integer)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "recompute_scale_factor has no meaning beside a size");
    return op;
}

/* Spreads one number over the spatial dimensions. None stays None. */
static tffi_value spread(tffi_job *job, tffi_value given, const char *name, tffi_value *items,
                         int dims) {
    if (given.kind == TFFI_NONE)
        return given;
    tffi_value list = given.kind == TFFI_LIST ? given : tffi_list(&given, 1);
    if (list.count != 1 && list.count != dims)
        return TFFI_FAIL(job, TFFI_ERROR_VALUE,
                         "%s needs one number, or one for each of the %d spatial dimensions", name,
                         dims);
    for (int dim = 0; dim < dims; dim++) {
        items[dim] = list.items[list.count == 1 ? 0 : dim];
        if (items[dim].kind != TFFI_INT && items[dim].kind != TFFI_FLOAT)
            return TFFI_FAIL(job, TFFI_ERROR_TYPE, "%s must be a number or a list of them", name);
    }
    return tffi_list(items, dims);
}

/* Turns scale factors into the sizes that they lead to, in place. */
static void scales_to_sizes(tffi_job *job, tffi_value scales, const int64_t *sizes) {
    for (int64_t dim = 0; dim < scales.count; dim++) {
        tffi_value *item = &scales.items[dim];
        double scale = item->kind == TFFI_INT ? (double)item->integer : item->real;
        double size = (double)sizes[dim] * scale;
        *item = size >= 0 && size < 0x1p63
                    ? tffi_int((int64_t)size)
                    : TFFI_FAIL(job, TFFI_ERROR_VALUE, "scale_factor is negative or too large");
    }
}

static tffi_value interpolate(tffi_job *job, const tffi_value *args) {
    tffi_array input = job->api->describe(job, args[INPUT]);
    int dims = input.rank - 2;
    const mode *mode = find_mode(job, args[MODE]);
    const char *op = mode ? choose_op(job, mode, dims, args) : NULL;
    if (!op || job->status != TFFI_OK)
        return tffi_none();

    tffi_value items[MAX_SPATIAL_DIMS];
    tffi_value size = spread(job, args[SIZE], "size", items, dims);
    tffi_value scales = spread(job, args[SCALE_FACTOR], "scale_factor", items, dims);
    bool recompute = args[RECOMPUTE].kind == TFFI_BOOL && args[RECOMPUTE].integer;
    if (scales.kind == TFFI_LIST && (recompute || mode->family == POOLING)) {
        scales_to_sizes(job, scales, input.shape + 2);
        size = scales;
        scales = tffi_none();
    }
    if (mode->family == POOLING)
        return TFFI_CALL(job, op, args[INPUT], size);
    if (mode->family == NEAREST)
        return TFFI_CALL(job, op, args[INPUT], size, scales);
    bool align_corners = args[ALIGN_CORNERS].kind == TFFI_BOOL && args[ALIGN_CORNERS].integer;
    return TFFI_CALL(job, op, args[INPUT], size, tffi_bool(align_corners), scales);
}

static const tffi_op_def interpolate_ops[] = {
    {.schema = "aten::interpolate(Tensor input, int[]? size=None, Any scale_factor=None, "
               "str mode=\"nearest\", bool? align_corners=None, bool? recompute_scale_factor=None, "
               "bool antialias=False) -> Tensor",
     .kernel = interpolate,
     .doc = "Resamples the dimensions after batch and channel, to a size or by a factor."},
    {0},
};
BUILTIN_OPS(interpolate_ops);
