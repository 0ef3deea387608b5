/* Convolutions, linear maps, matrix products and distances. */
#include "ops/functional/functional.h"

static const char *const recipes[] = {
    "TensorWise",       "RowWise", "BlockWise1x16", "BlockWise1x32", "BlockWise1x128",
    "BlockWise128x128", NULL};
static const char *const swizzles[] = {"NO_SWIZZLE", "SWIZZLE_32_4_4", NULL};

/* None, one item or a list, as a list that the job may change. */
static tffi_value to_list(tffi_job *job, tffi_value given) {
    tffi_value items = given.kind == TFFI_LIST ? given : tffi_list(&given, is_given(given));
    return inspect_concatenate(job, items, tffi_list(NULL, 0));
}

static tffi_value codes(tffi_job *job, const char *parameter, tffi_value given,
                        const char *const *names) {
    tffi_value list = to_list(job, given);
    for (int64_t i = 0; i < list.count; i++)
        list.items[i] = functional_choice(job, parameter, list.items[i], names);
    return list;
}

static void list_scales(tffi_job *job, tffi_value *args) {
    enum { SCALE_A = 2, RECIPE_A, SCALE_B, RECIPE_B, SWIZZLE_A, SWIZZLE_B };
    args[SCALE_A] = to_list(job, args[SCALE_A]);
    args[SCALE_B] = to_list(job, args[SCALE_B]);
    args[RECIPE_A] = codes(job, "scale_recipe_a", args[RECIPE_A], recipes);
    args[RECIPE_B] = codes(job, "scale_recipe_b", args[RECIPE_B], recipes);
    args[SWIZZLE_A] = codes(job, "swizzle_a", args[SWIZZLE_A], swizzles);
    args[SWIZZLE_B] = codes(job, "swizzle_b", args[SWIZZLE_B], swizzles);
}

#define WEIGHTS "(Tensor input, Tensor weight, Tensor? bias=None, "
#define CONVOLUTION(n, overload, padding, text)                                                    \
    WRAP("conv" #n "d" overload WEIGHTS "int[" #n "] stride=1, " padding ", int[" #n               \
         "] dilation=1, int groups=1) -> Tensor",                                                  \
         text, "conv" #n "d")
#define CONVOLUTIONS(n)                                                                            \
    {CONVOLUTION(n, "", "int[" #n "] padding=0", "A " #n "-d convolution.")},                      \
        {CONVOLUTION(n, ".padding", "str padding=\"valid\"",                                       \
                     "The same, with \"valid\" or \"same\" padding.")},                            \
    {                                                                                              \
        WRAP("conv_transpose" #n "d" WEIGHTS "int[" #n "] stride=1, int[" #n                       \
             "] padding=0, int[" #n "] output_padding=0, int groups=1, int[" #n                    \
             "] dilation=1) -> Tensor",                                                            \
             "The transpose of a " #n "-d convolution.", "conv_transpose" #n "d")                  \
    }

#define SCALED                                                                                     \
    "(Tensor mat_a, Tensor mat_b, Any scale_a, Any scale_recipe_a, Any scale_b, "                  \
    "Any scale_recipe_b, Any swizzle_a=None, Any swizzle_b=None, Tensor? bias=None, "
#define SCALED_OUTPUT                                                                              \
    "ScalarType? output_dtype=bfloat16, int[] contraction_dim=[], bool use_fast_accum=False) "     \
    "-> Tensor"
#define SCALES                                                                                     \
    "(mat_a, mat_b, scale_a, scale_recipe_a, swizzle_a, scale_b, scale_recipe_b, swizzle_b, "

const tffi_op_def product_ops[] = {
    CONVOLUTIONS(1),
    CONVOLUTIONS(2),
    CONVOLUTIONS(3),
    {WRAP("conv_tbc(Tensor input, Tensor weight, Tensor bias, int pad=0) -> Tensor",
          "A 1-d convolution of an input shaped (time, batch, channel).", "conv_tbc")},
    {WRAP("linear" WEIGHTS "*, " OUT, "The input times the weight's transpose, plus the bias.",
          "linear")},
    {WRAP("bilinear(Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None) -> Tensor",
          "A bilinear form of two inputs for each output feature, plus the bias.", "bilinear")},
    {WRAP("grouped_mm(Tensor mat_a, Tensor mat_b, *, Tensor? offs=None, Tensor? bias=None, "
          "ScalarType? out_dtype=None) -> Tensor",
          "A matrix product for each group. `offs` has the running total of the groups' sizes.",
          "_grouped_mm")},
    {WRAP("scaled_mm" SCALED SCALED_OUTPUT,
          "A product of low-precision matrices with their scales. Recipes and swizzles are names, "
          "such as \"TensorWise\" and \"NO_SWIZZLE\".",
          "_scaled_mm_v2" SCALES "bias, output_dtype, contraction_dim, use_fast_accum)",
          list_scales),
     .roles = "contraction_dim=dim"},
    {WRAP("scaled_grouped_mm" SCALED "Tensor? offs=None, " SCALED_OUTPUT,
          "scaled_mm for each group, as in grouped_mm.",
          "_scaled_grouped_mm_v2" SCALES
          "offs, bias, output_dtype, contraction_dim, use_fast_accum)",
          list_scales),
     .roles = "contraction_dim=dim"},
    {WRAP("pairwise_distance(Tensor x1, Tensor x2, float p=2.0, float eps=1e-06, "
          "bool keepdim=False) -> Tensor",
          "The p-norm of the difference, along the last dimension.", "pairwise_distance")},
    {WRAP("pdist(Tensor input, float p=2.0) -> Tensor", "The distance between each two rows.",
          "pdist")},
    {WRAP("cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-08) -> Tensor",
          "The cosine of the angle between the vectors along `dim`.", "cosine_similarity"),
     .roles = "dim=dim"},
    {0},
};
