/* interpolate, which picks one of libtorch's resampling ops, and its deprecated names. */
#include "ops/functional/functional.h"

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
        if (inspect_is_text(name, modes[i].name))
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
    if (mode->family != INTERPOLATING && args[ALIGN_CORNERS].kind != TFFI_NONE)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "align_corners has no meaning in mode %s", mode->name);
    if ((args[SIZE].kind == TFFI_NONE) == (args[SCALE_FACTOR].kind == TFFI_NONE))
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "give exactly one of size and scale_factor");
    if (args[SIZE].kind != TFFI_NONE && args[RECOMPUTE].kind == TFFI_BOOL &&
        args[RECOMPUTE].integer)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "recompute_scale_factor has no meaning beside a size");
    if (!op && (args[ANTIALIAS].integer || (dims == 2 && mode->antialiased)))
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "mode %s %s antialias takes no %d-dimensional input",
                  mode->name, args[ANTIALIAS].integer ? "with" : "without", dims + 2);
    if (!op)
        TFFI_FAIL(job, TFFI_ERROR_NOT_IMPLEMENTED, "mode %s takes no %d-dimensional input",
                  mode->name, dims + 2);
    if (!mode->ops[1] && mode->antialiased && args[ALIGN_CORNERS].integer)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "mode %s can't align corners", mode->name);
    return op;
}

static tffi_value interpolate(tffi_job *job, const tffi_value *args) {
    tffi_array input = job->api->describe(job, args[INPUT]);
    int dims = input.rank - 2;
    const mode *mode = find_mode(job, args[MODE]);
    const char *op = mode ? choose_op(job, mode, dims, args) : NULL;
    if (!op || job->status != TFFI_OK)
        return tffi_none();

    tffi_value size = functional_expand(job, "size", args[SIZE], dims);
    tffi_value scales = functional_expand(job, "scale_factor", args[SCALE_FACTOR], dims);
    bool recompute = args[RECOMPUTE].kind == TFFI_BOOL && args[RECOMPUTE].integer;
    if (scales.kind == TFFI_LIST && (recompute || mode->family == POOLING)) {
        size = functional_scale_sizes(job, "scale_factor", scales, &input);
        scales = tffi_none();
    }
    if (mode->family == POOLING)
        return TFFI_CALL(job, op, args[INPUT], size);
    if (mode->family == NEAREST)
        return TFFI_CALL(job, op, args[INPUT], size, scales);
    bool align_corners = args[ALIGN_CORNERS].kind == TFFI_BOOL && args[ALIGN_CORNERS].integer;
    return TFFI_CALL(job, op, args[INPUT], size, tffi_bool(align_corners), scales);
}

static void deprecate(tffi_job *job, tffi_value *args) {
    (void)args;
    job->api->warn(job, "upsample and its kin are deprecated: use interpolate");
}

#define AMOUNT "(Tensor input, int[]? size=None, Any scale_factor=None"
#define METHOD ", str mode=\"nearest\", bool? align_corners=None"
#define INTERPOLATE                                                                                \
    "interpolate" AMOUNT METHOD                                                                    \
    ", bool? recompute_scale_factor=None, bool antialias=False) -> Tensor"
#define DOC "Resamples the dimensions after batch and channel, to a size or by a factor."

const tffi_op_def interpolate_ops[] = {
    {KERNEL(INTERPOLATE, DOC, interpolate)},
    {KERNEL_FIELDS("aten::" INTERPOLATE, 0, DOC, interpolate)},
    {WRAP("upsample" AMOUNT METHOD ") -> Tensor", "A deprecated name for interpolate.",
          "functional::interpolate", deprecate)},
    {WRAP("upsample_nearest" AMOUNT ") -> Tensor", "A deprecated name for interpolate.",
          "functional::interpolate", deprecate)},
    {WRAP("upsample_bilinear" AMOUNT ") -> Tensor",
          "A deprecated name for bilinear interpolation with aligned corners.",
          "functional::interpolate(input, size, scale_factor, \"bilinear\", True)", deprecate)},
    {0},
};
