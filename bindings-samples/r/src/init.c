/* Registers the routines that the package's R code calls. */
#include "binding.h"

#include <R_ext/Visibility.h>

/* The cast through void (*)(void) is the one that compilers accept for any function. */
#define ROUTINE(name, count)                                                                       \
    { #name, (DL_FUNC)(void (*)(void))(name), count }

static const R_CallMethodDef routines[] = {
    ROUTINE(array_device, 1),         ROUTINE(array_dtype, 1),
    ROUTINE(array_elements, 1),       ROUTINE(array_from_tensor, 1),
    ROUTINE(array_layout, 1),         ROUTINE(array_length, 1),
    ROUTINE(array_rank, 1),           ROUTINE(array_recorded, 1),
    ROUTINE(array_requires_grad, 1),  ROUTINE(array_shape, 1),
    ROUTINE(assignment_replace, 3),   ROUTINE(context_escape_scope, 1),
    ROUTINE(context_start, 1),        ROUTINE(context_with_scope, 1),
    ROUTINE(context_with_setting, 3), ROUTINE(function_reference, 1),
    ROUTINE(indexing_flattened, 1),   ROUTINE(indexing_reshaped, 2),
    ROUTINE(indexing_reversed, 1),    ROUTINE(indexing_select, 3),
    ROUTINE(operator_apply, 3),       ROUTINE(operator_apply_unary, 3),
    ROUTINE(product_apply, 2),        ROUTINE(vector_dtype, 2),
    ROUTINE(vector_to_tensor, 4),     {NULL, NULL, 0},
};

static const R_ExternalMethodDef variadic_routines[] = {
    ROUTINE(function_call, -1),
    ROUTINE(function_call_method, -1),
    ROUTINE(function_call_named, -1),
    {NULL, NULL, 0},
};

attribute_visible void R_init_torchffi(DllInfo *library) {
    R_registerRoutines(library, NULL, routines, NULL, variadic_routines);
    R_useDynamicSymbols(library, FALSE);
    R_forceSymbols(library, TRUE);
    handles_start();
    serialization_start(library);
    callbacks_start();
}
