/* Registers the routines that the package's R code calls. */
#include "binding.h"

#include <R_ext/Rdynload.h>
#include <R_ext/Visibility.h>

/* The cast through void (*)(void) is the one that compilers accept for any function. */
#define ROUTINE(name, count)                                                                       \
    { #name, (DL_FUNC)(void (*)(void))(name), count }

static const R_CallMethodDef routines[] = {
    ROUTINE(array_device, 1),           ROUTINE(array_dtype, 1),
    ROUTINE(array_elements, 1),         ROUTINE(array_from_tensor, 1),
    ROUTINE(array_layout, 1),           ROUTINE(array_length, 1),
    ROUTINE(array_requires_grad, 1),    ROUTINE(array_shape, 1),
    ROUTINE(call_function, 2),          ROUTINE(call_method, 2),
    ROUTINE(call_zero_based, 2),        ROUTINE(context_escape_scope, 1),
    ROUTINE(context_start, 0),          ROUTINE(indexing_reversed, 1),
    ROUTINE(mode_promote, 2),           ROUTINE(operator_apply, 3),
    ROUTINE(operator_apply_unary, 3),   ROUTINE(operator_are_like_matrices, 2),
    ROUTINE(operator_product_dtype, 2), ROUTINE(vector_dtype, 2),
    ROUTINE(vector_to_tensor, 4),       {NULL, NULL, 0},
};

static const R_ExternalMethodDef frame_routines[] = {
    ROUTINE(assignment_replace, 3),
    ROUTINE(context_with_scope, 0),
    ROUTINE(context_with_setting, 2),
    ROUTINE(indexing_select, 3),
    {NULL, NULL, 0},
};

attribute_visible void R_init_torchffi(DllInfo *library) {
    R_registerRoutines(library, NULL, routines, NULL, frame_routines);
    R_useDynamicSymbols(library, FALSE);
    R_forceSymbols(library, TRUE);
    handles_start();
    callbacks_start();
}
