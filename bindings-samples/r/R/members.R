# What follows `$` on a tensor or an object, with its completion.

# The members that are not ops: fields, and one method.
tensor_fields <- list2env(parent = emptyenv(), list(
  shape = function(x) .Call(C_array_shape, x),
  ndim = function(x) .Call(C_array_rank, x),
  dtype = function(x) .Call(C_array_dtype, x),
  device = function(x) .Call(C_array_device, x),
  layout = function(x) .Call(C_array_layout, x),
  requires_grad = function(x) .Call(C_array_requires_grad, x),
  grad = function(x) .External(C_function_call_named, "autograd::get_grad", FALSE, x),
  grad_fn = function(x) .External(C_function_call_named, "autograd::grad_fn", FALSE, x),
  tolist = function(x) function() nested_rows(call_op("detach", x))
))

nested_rows <- function(x) {
  if (length(shape_of(x)) < 2L) return(as.vector(x))
  lapply(call_zero_based("unbind", x, 0L), nested_rows)
}

`$.tffi_tensor` <- function(x, name) {
  op <- tensor_methods[[name]]
  if (is.null(op)) return((tensor_fields[[name]] %||% other_member(name))(x))
  function(...) {
    value <- .External(C_function_call_method, op, x, ...)
    if (is.null(value)) invisible() else value
  }
}

tensor_member_names <- function() c(names(tensor_methods), names(tensor_fields))

# For a name that `$` did not find, which a plugin may have added since.
other_member <- function(name) {
  bind_new_ops()
  if (!is.null(tensor_methods[[name]])) return(function(x) `$.tffi_tensor`(x, name))
  hint <- if (is.function(torch[[name]])) sprintf(": call torch$%s()", name)
  fail(
    "unknown_op", "a tensor has no method or field '", name, "'",
    hint %||% suggestion(name, tensor_member_names())
  )
}

`$<-.tffi_tensor` <- function(x, name, value) {
  switch(name,
    grad = call_op("autograd::set_grad", x, value),
    requires_grad = call_op("requires_grad_", x, value),
    fail("usage", "only grad and requires_grad of a tensor can be set, not '", name, "'")
  )
  x
}

.DollarNames.tffi_tensor <- function(x, pattern = "") {
  bind_new_ops()
  sort(grep(pattern, tensor_member_names(), value = TRUE))
}

# An object's methods are the ops whose first parameter has its class: references to them, by name.
methods_of <- function(object) {
  label <- class(object)[1L]
  if (is.null(methods_by_class[[label]])) {
    schemas <- grep(sprintf("^[^(]*\\(%s ", label), list_ops()$schema, value = TRUE)
    ops <- unique(sub("[.(].*", "", schemas))
    references <- structure(lapply(ops, reference_to), names = sub(".*::", "", ops))
    methods_by_class[[label]] <- list2env(references, parent = emptyenv())
  }
  methods_by_class[[label]]
}

`$.tffi_object` <- function(x, name) {
  op <- methods_of(x)[[name]]
  if (is.null(op)) return(other_method(x, name))
  function(...) {
    value <- .External(C_function_call, op, x, ...)
    if (is.null(value)) invisible() else value
  }
}

script_methods <- function(object) {
  if (inherits(object, "ScriptModule")) unlist(call_op("jit::methods", object))
}

other_method <- function(x, name) {
  if (name %in% script_methods(x)) {
    return(function(...) {
      given <- list(...)
      named <- nzchar(names(given) %||% character(length(given)))
      call_op("jit::call", x, unname(given[!named]), if (any(named)) given[named], method = name)
    })
  }
  if (bind_new_ops()) return(`$.tffi_object`(x, name))
  hint <- suggestion(name, .DollarNames.tffi_object(x))
  fail("unknown_op", "this ", class(x)[1L], " has no method '", name, "'", hint)
}

.DollarNames.tffi_object <- function(x, pattern = "") {
  sort(grep(pattern, c(names(methods_of(x)), script_methods(x)), value = TRUE))
}

print.tffi_object <- function(x, ...) {
  cat("<", class(x)[1L], ">\n", sep = "")
  invisible(x)
}
