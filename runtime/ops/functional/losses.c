/* Losses: the checks and the steps that PyTorch's Python layer adds to libtorch's. */
#include <math.h>

#include "ops/functional/functional.h"

enum { INPUT, TARGET };

static tffi_value reduce(tffi_job *job, tffi_value losses, tffi_value reduction) {
    return reduction.integer == REDUCTION_NONE
               ? losses
               : TFFI_CALL(job, reduction.integer == REDUCTION_SUM ? "sum" : "mean", losses);
}

/* For a loss that has no `size_average` or `reduce`. */
static tffi_value reduction_named(tffi_job *job, tffi_value name) {
    return wrapper_reduction(job, tffi_none(), tffi_none(), name);
}

/* Null if an argument has the input's shape, and else a message that gives both shapes. */
static const char *mismatch(tffi_job *job, tffi_value input, tffi_value other, const char *name) {
    const tffi_array wanted = job->api->describe(job, input),
                     given = job->api->describe(job, other);
    if (job->status || inspect_same_shape(&wanted, &given))
        return NULL;
    return job->api
        ->format(job, "the %s has the shape %s, but the input has %s", name,
                 inspect_shape_text(job, &given), inspect_shape_text(job, &wanted))
        .text;
}

static void require_same_shape(tffi_job *job, tffi_value input, tffi_value other,
                               const char *name) {
    const char *problem = mismatch(job, input, other, name);
    if (problem)
        REFUSE(job, "%s: they must be the same", problem);
}

/* ---- Regression ---------------------------------------------------------------------------- */

static void warn_of_broadcast(tffi_job *job, const tffi_value *args) {
    const char *problem = mismatch(job, args[INPUT], args[TARGET], "target");
    if (problem)
        job->api->warn(
            job, job->api->format(job, "%s: they broadcast, which is seldom meant", problem).text);
}

/* mse_loss or l1_loss, as the job's data says. */
static tffi_value error_loss(tffi_job *job, const tffi_value *args) {
    enum { SIZE_AVERAGE = 2, REDUCE, REDUCTION, WEIGHT };
    const char *op = job->data;
    warn_of_broadcast(job, args);
    tffi_value reduction =
        wrapper_reduction(job, args[SIZE_AVERAGE], args[REDUCE], args[REDUCTION]);
    if (!is_given(args[WEIGHT]))
        return TFFI_CALL(job, op, args[INPUT], args[TARGET], reduction);
    require_same_shape(job, args[INPUT], args[WEIGHT], "weight");
    tffi_value errors = TFFI_CALL(job, "sub", args[INPUT], args[TARGET]);
    errors = strcmp(op, "l1_loss") == 0 ? TFFI_CALL(job, "abs", errors)
                                        : TFFI_CALL(job, "pow", errors, tffi_int(2));
    errors = TFFI_CALL(job, "mul", errors, args[WEIGHT]);
    if (reduction.integer != REDUCTION_MEAN)
        return reduce(job, errors, reduction);
    return TFFI_CALL(job, "div", TFFI_CALL(job, "sum", errors),
                     TFFI_CALL(job, "sum", args[WEIGHT]));
}

static tffi_value smooth_l1_loss(tffi_job *job, const tffi_value *args) {
    enum { SIZE_AVERAGE = 2, REDUCE, REDUCTION, BETA };
    warn_of_broadcast(job, args);
    tffi_value reduction =
        wrapper_reduction(job, args[SIZE_AVERAGE], args[REDUCE], args[REDUCTION]);
    return args[BETA].real == 0
               ? TFFI_CALL(job, "l1_loss", args[INPUT], args[TARGET], reduction)
               : TFFI_CALL(job, "smooth_l1_loss", args[INPUT], args[TARGET], reduction, args[BETA]);
}

static tffi_value huber_loss(tffi_job *job, const tffi_value *args) {
    enum { REDUCTION = 2, DELTA, WEIGHT };
    warn_of_broadcast(job, args);
    tffi_value reduction = reduction_named(job, args[REDUCTION]);
    if (!is_given(args[WEIGHT]))
        return TFFI_CALL(job, "huber_loss", args[INPUT], args[TARGET], reduction, args[DELTA]);
    require_same_shape(job, args[INPUT], args[WEIGHT], "weight");
    tffi_value losses = TFFI_CALL(job, "huber_loss", args[INPUT], args[TARGET],
                                  tffi_int(REDUCTION_NONE), args[DELTA]);
    return reduce(job, TFFI_CALL(job, "mul", losses, args[WEIGHT]), reduction);
}

/* A variance has the input's shape, or lacks its last dimension, or has one size of 1 instead. */
static tffi_value fit_variance(tffi_job *job, tffi_value input, tffi_value variance) {
    const tffi_array wanted = job->api->describe(job, input);
    const tffi_array given = job->api->describe(job, variance);
    tffi_array shorter = wanted;
    shorter.rank--;
    if (inspect_same_shape(&given, &shorter))
        return TFFI_CALL(job, "unsqueeze", variance, tffi_int(-1));
    int64_t mismatches = given.rank != wanted.rank ? 2 : 0;
    for (int32_t i = 0; i < given.rank && given.rank == wanted.rank; i++)
        mismatches += given.shape[i] == wanted.shape[i] ? 0 : given.shape[i] == 1 ? 1 : 2;
    return mismatches < 2 ? variance
                          : REFUSE(job, "%s", mismatch(job, input, variance, "variance"));
}

static tffi_value gaussian_nll_loss(tffi_job *job, const tffi_value *args) {
    enum { VAR = 2, FULL, EPS, REDUCTION };
    tffi_value variance = args[VAR], reduction = reduction_named(job, args[REDUCTION]);
    if (variance.kind == TFFI_FLOAT)
        variance = TFFI_CALL(job, "mul", TFFI_CALL(job, "ones_like", args[INPUT]), variance);
    tffi_value negative = TFFI_CALL(job, "any", TFFI_CALL(job, "lt", variance, tffi_int(0)));
    if (TFFI_CALL(job, "is_nonzero", negative).integer)
        return REFUSE(job, "var must not be negative");
    /* The gradient passes as if nothing were clamped. */
    variance = TFFI_CALL(job, "clone", fit_variance(job, args[INPUT], variance));
    TFFI_CALL(job, "clamp_min_", TFFI_CALL(job, "detach", variance), args[EPS]);

    tffi_value losses = TFFI_CALL(job, "sub", args[INPUT], args[TARGET]);
    losses = TFFI_CALL(job, "div", TFFI_CALL(job, "pow", losses, tffi_int(2)), variance);
    losses = TFFI_CALL(job, "add", TFFI_CALL(job, "log", variance), losses);
    losses = TFFI_CALL(job, "mul", losses, tffi_float(0.5));
    if (args[FULL].integer)
        losses = TFFI_CALL(job, "add", losses, tffi_float(0.5 * log(2 * M_PI)));
    return reduce(job, losses, reduction);
}

/* ---- Classification ------------------------------------------------------------------------ */

static void check_target(tffi_job *job, tffi_value *args) {
    require_same_shape(job, args[INPUT], args[TARGET], "target");
}

static void check_target_and_weight(tffi_job *job, tffi_value *args) {
    enum { WEIGHT = 2 };
    check_target(job, args);
    if (is_given(args[WEIGHT]))
        args[WEIGHT] = TFFI_CALL(job, "expand_as", args[WEIGHT], args[TARGET]);
}

static void check_margin_options(tffi_job *job, tffi_value *args) {
    enum { P = 2, WEIGHT = 4 };
    if (args[P].integer != 1 && args[P].integer != 2)
        REFUSE(job, "p must be 1 or 2, not %" PRId64, args[P].integer);
    if (is_given(args[WEIGHT]) && job->api->describe(job, args[WEIGHT]).rank != 1)
        REFUSE(job, "the weight must have 1 dimension");
}

static tffi_value kl_div(tffi_job *job, const tffi_value *args) {
    enum { SIZE_AVERAGE = 2, REDUCE, REDUCTION, LOG_TARGET };
    const bool by_batch = inspect_is_text(args[REDUCTION], "batchmean");
    if (inspect_is_text(args[REDUCTION], "mean") && !is_given(args[SIZE_AVERAGE]) &&
        !is_given(args[REDUCE]))
        job->api->warn(job, "kl_div: reduction=\"mean\" divides by the count of all elements. For "
                            "the divergence per sample, use \"batchmean\"");
    tffi_value reduction = wrapper_reduction(job, args[SIZE_AVERAGE], args[REDUCE],
                                             by_batch ? tffi_string("sum") : args[REDUCTION]);
    tffi_value loss = TFFI_CALL(job, "kl_div", args[INPUT], args[TARGET], reduction,
                                tffi_named("log_target", args[LOG_TARGET]));
    const tffi_array input = job->api->describe(job, args[INPUT]);
    return by_batch && input.rank > 0 ? TFFI_CALL(job, "div", loss, tffi_int(input.shape[0]))
                                      : loss;
}

static tffi_value multilabel_soft_margin_loss(tffi_job *job, const tffi_value *args) {
    enum { WEIGHT = 2, SIZE_AVERAGE, REDUCE, REDUCTION };
    tffi_value reduction =
        wrapper_reduction(job, args[SIZE_AVERAGE], args[REDUCE], args[REDUCTION]);
    tffi_value yes = TFFI_CALL(job, "log_sigmoid", args[INPUT]);
    tffi_value no = TFFI_CALL(job, "log_sigmoid", TFFI_CALL(job, "neg", args[INPUT]));
    yes = TFFI_CALL(job, "mul", args[TARGET], yes);
    no = TFFI_CALL(job, "mul", TFFI_CALL(job, "rsub", args[TARGET], tffi_int(1)), no);
    tffi_value losses = TFFI_CALL(job, "neg", TFFI_CALL(job, "add", yes, no));
    if (is_given(args[WEIGHT]))
        losses = TFFI_CALL(job, "mul", losses, args[WEIGHT]);
    const tffi_value last = tffi_int(job->api->describe(job, args[INPUT]).rank - 1);
    const tffi_value classes = TFFI_CALL(job, "size", args[INPUT], last);
    return reduce(job, TFFI_CALL(job, "div", TFFI_CALL(job, "sum", losses, last), classes),
                  reduction);
}

/* The weight is (classes, ..., features), and its bias lacks the features. */
static tffi_value logits_of(tffi_job *job, tffi_value input, tffi_value weight, tffi_value bias) {
    const tffi_array rows = job->api->describe(job, input);
    tffi_array outputs = job->api->describe(job, weight);
    if (rows.rank < 1 || rows.rank > 2 || outputs.rank < 2 ||
        (rows.rank == 1 && outputs.rank > 2) ||
        functional_size(&rows, -1) != functional_size(&outputs, -1))
        return REFUSE(job, "an input of shape %s doesn't fit a linear_weight of shape %s",
                      inspect_shape_text(job, &rows), inspect_shape_text(job, &outputs));
    outputs.rank--;
    if (is_given(bias)) {
        const tffi_array given = job->api->describe(job, bias);
        if (!inspect_same_shape(&given, &outputs))
            return REFUSE(job, "linear_bias must have the shape %s, not %s",
                          inspect_shape_text(job, &outputs), inspect_shape_text(job, &given));
        bias = TFFI_CALL(job, "flatten", bias);
    }
    weight = TFFI_CALL(job, "flatten", weight, tffi_int(0), tffi_int(-2));
    return TFFI_CALL(job, "unflatten", TFFI_CALL(job, "linear", input, weight, bias), tffi_int(-1),
                     inspect_ints(job, outputs.shape, outputs.rank));
}

static void project(tffi_job *job, tffi_value *args) {
    enum { WEIGHT = 1, LABELS, BIAS, IGNORE_INDEX = 6, OPTIONS = 8 };
    if (is_given(args[OPTIONS]))
        job->api->warn(job, "linear_cross_entropy ignores options: it makes all logits at once");
    args[INPUT] = logits_of(job, args[INPUT], args[WEIGHT], args[BIAS]);
    if (is_given(args[IGNORE_INDEX]) && !mismatch(job, args[INPUT], args[LABELS], "target"))
        REFUSE(job, "ignore_index has no meaning for a target of probabilities");
}

/* ---- Distances ----------------------------------------------------------------------------- */

static void check_ranks(tffi_job *job, tffi_value *args) {
    int32_t ranks[3];
    for (int i = 0; i < 3; i++)
        ranks[i] = job->api->describe(job, args[i]).rank;
    if (ranks[0] != ranks[1] || ranks[0] != ranks[2])
        REFUSE(job, "the three tensors must have as many dimensions, but have %d, %d and %d",
               ranks[0], ranks[1], ranks[2]);
}

static void require_margin(tffi_job *job, tffi_value margin) {
    if (margin.real <= 0)
        REFUSE(job, "margin must be greater than 0, not %g", margin.real);
}

static void check_margin(tffi_job *job, tffi_value *args) { require_margin(job, args[3]); }

static tffi_value distance(tffi_job *job, tffi_value function, tffi_value from, tffi_value to) {
    return is_given(function) ? job->api->invoke(job, function, TFFI_ITEMS(from, to))
                              : TFFI_CALL(job, "pairwise_distance", from, to);
}

static tffi_value triplet_loss(tffi_job *job, const tffi_value *args) {
    enum { ANCHOR, POSITIVE, NEGATIVE, FUNCTION, MARGIN, SWAP, REDUCTION };
    tffi_value reduction = reduction_named(job, args[REDUCTION]);
    require_margin(job, args[MARGIN]);
    check_ranks(job, (tffi_value[]){args[ANCHOR], args[POSITIVE], args[NEGATIVE]});
    tffi_value near = distance(job, args[FUNCTION], args[ANCHOR], args[POSITIVE]);
    tffi_value far = distance(job, args[FUNCTION], args[ANCHOR], args[NEGATIVE]);
    if (args[SWAP].integer)
        far = TFFI_CALL(job, "minimum", far,
                        distance(job, args[FUNCTION], args[POSITIVE], args[NEGATIVE]));
    tffi_value excess = TFFI_CALL(job, "sub", TFFI_CALL(job, "add", near, args[MARGIN]), far);
    return reduce(job, TFFI_CALL(job, "clamp_min", excess, tffi_int(0)), reduction);
}

/* ---- The table ----------------------------------------------------------------------------- */

#define PAIR "(Tensor input, Tensor target, "
#define WEIGHTED_PAIR PAIR "Tensor? weight=None, "
#define RANKED "(Tensor input1, Tensor input2, Tensor target, float margin=0.0, "
#define TRIPLET "(Tensor anchor, Tensor positive, Tensor negative, "
#define MEAN "str reduction=\"mean\""
#define REDUCING "bool? size_average=None, bool? reduce=None, " MEAN
#define IGNORING "bool? size_average=None, int ignore_index=-100, bool? reduce=None, " MEAN
#define END ") -> Tensor"
#define CTC(overload, lengths)                                                                     \
    WRAP("ctc_loss" overload "(Tensor log_probs, Tensor targets, " lengths                         \
         " input_lengths, " lengths " target_lengths, int blank=0, " MEAN                          \
         ", bool zero_infinity=False" END,                                                         \
         "The loss of connectionist temporal classification.", "ctc_loss"),                        \
        .roles = "targets=index blank=index"
#define GAUSSIAN(overload, type)                                                                   \
    KERNEL("gaussian_nll_loss" overload PAIR type                                                  \
           " var, bool full=False, float eps=1e-06, " MEAN END,                                    \
           "The negative log-likelihood of a normal distribution.", gaussian_nll_loss)

const tffi_op_def loss_ops[] = {
    {KERNEL("mse_loss" PAIR REDUCING ", Tensor? weight=None" END, "The squared error.", error_loss),
     .data = "mse_loss"},
    {KERNEL("l1_loss" PAIR REDUCING ", Tensor? weight=None" END, "The absolute error.", error_loss),
     .data = "l1_loss"},
    {KERNEL("smooth_l1_loss" PAIR REDUCING ", float beta=1.0" END,
            "The absolute error, rounded into a parabola within `beta` of 0.", smooth_l1_loss)},
    {KERNEL("huber_loss" PAIR MEAN ", float delta=1.0, Tensor? weight=None" END,
            "Half the squared error within `delta` of 0, and linear beyond.", huber_loss)},
    {GAUSSIAN("", "Tensor")},
    {GAUSSIAN(".number", "float")},
    {WRAP("poisson_nll_loss" PAIR "bool log_input=True, bool full=False, bool? size_average=None, "
          "float eps=1e-08, bool? reduce=None, " MEAN END,
          "The negative log-likelihood of a Poisson distribution.", "poisson_nll_loss")},
    {WRAP("cross_entropy" WEIGHTED_PAIR IGNORING ", float label_smoothing=0.0" END,
          "The cross entropy of logits with class labels or probabilities.",
          "cross_entropy_loss(input, target, weight, reduction, ignore_index, label_smoothing)"),
     .roles = "target=label ignore_index=index"},
    {WRAP("linear_cross_entropy(Tensor input, Tensor linear_weight, Tensor target, *, "
          "Tensor? linear_bias=None, Tensor? weight=None, " MEAN ", int? ignore_index=None, "
          "float label_smoothing=0.0, Any options=None" END,
          "linear, and then cross_entropy.",
          "cross_entropy_loss(input, target, weight, reduction, ignore_index or -100, "
          "label_smoothing)",
          project),
     .roles = "target=label ignore_index=index"},
    {WRAP("nll_loss" WEIGHTED_PAIR IGNORING END, "Minus the log-probability of each label.",
          "nll_loss_nd(input, target, weight, reduction, ignore_index)"),
     .roles = "target=index ignore_index=index"},
    {WRAP("binary_cross_entropy" WEIGHTED_PAIR REDUCING END,
          "The cross entropy of probabilities with targets between 0 and 1.",
          "binary_cross_entropy", check_target_and_weight)},
    {WRAP("binary_cross_entropy_with_logits" WEIGHTED_PAIR REDUCING ", Tensor? pos_weight=None" END,
          "binary_cross_entropy of the input's sigmoid, computed stably.",
          "binary_cross_entropy_with_logits(input, target, weight, pos_weight, reduction)",
          check_target)},
    {KERNEL("kl_div" PAIR REDUCING ", bool log_target=False" END,
            "The Kullback-Leibler divergence of the target from log-probabilities. `reduction` may "
            "also be \"batchmean\".",
            kl_div)},
    {CTC("", "Tensor")},
    {CTC(".lists", "int[]")},
    {WRAP("soft_margin_loss" PAIR REDUCING END, "The logistic loss, for targets of 1 or -1.",
          "soft_margin_loss")},
    {KERNEL("multilabel_soft_margin_loss" WEIGHTED_PAIR REDUCING END,
            "The logistic loss for targets of 0 or 1, averaged over the classes.",
            multilabel_soft_margin_loss)},
    {WRAP("multi_margin_loss" PAIR "int p=1, Scalar margin=1.0, Tensor? weight=None, " REDUCING END,
          "The hinge loss of each label against the other classes.", "multi_margin_loss",
          check_margin_options),
     .roles = "target=index"},
    {WRAP("multilabel_margin_loss" PAIR REDUCING END,
          "The hinge loss for several labels a sample, which end at the first -1.",
          "multilabel_margin_loss"),
     .roles = "target=index"},
    {WRAP("hinge_embedding_loss" PAIR "float margin=1.0, " REDUCING END,
          "A distance where the target is 1, and its shortfall from the margin where it is -1.",
          "hinge_embedding_loss")},
    {WRAP("margin_ranking_loss" RANKED REDUCING END,
          "The hinge loss of a pair's order, for targets of 1 or -1.", "margin_ranking_loss",
          check_ranks)},
    {WRAP("cosine_embedding_loss" RANKED REDUCING END,
          "A loss on a pair's cosine, for targets of 1 (alike) or -1.", "cosine_embedding_loss")},
    {WRAP("triplet_margin_loss" TRIPLET "float margin=1.0, float p=2.0, float eps=1e-06, "
          "bool swap=False, " REDUCING END,
          "How far the positive is from being nearer the anchor than the negative, by a margin.",
          "triplet_margin_loss", check_margin)},
    {KERNEL("triplet_margin_with_distance_loss" TRIPLET "*, Function? distance_function=None, "
            "float margin=1.0, bool swap=False, " MEAN END,
            "triplet_margin_loss with any distance.", triplet_loss)},
    {0},
};
