# What follows `$` on a tensor or an object, with its completion.

tensor_fields <- list(
  shape = shape_of,
  ndim = function(x) length(shape_of(x)),
  dtype = dtype_of,
  device = device_of,
  layout = function(x) .Call(C_array_layout, x),
  requires_grad = function(x) .Call(C_array_requires_grad, x),
  grad = function(x) .Call(C_call_function, "autograd::get_grad", list(x)),
  grad_fn = function(x) .Call(C_call_function, "autograd::grad_fn", list(x))
)

refuse_member <- function(name) {
  hint <- if (is.function(torch[[name]])) sprintf(": call torch$%s()", name)
  fail("unknown_op", "a tensor has no method or field '", name, "'", hint)
}

`$.tffi_tensor` <- function(x, name) {
  if (is.null(tensor_methods[[name]])) {
    field <- tensor_fields[[name]]
    return(if (is.null(field)) refuse_member(name) else field(x))
  }
  function(...) {
    result <- .Call(C_call_method, name, list(x, ...))
    if (is.null(result)) invisible() else result
  }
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
  sort(grep(pattern, c(names(tensor_fields), names(tensor_methods)), value = TRUE))
}

# An object's methods are the ops whose first parameter has its class: their full names, by name.
methods_of <- function(object) {
  label <- class(object)[1L]
  if (is.null(object_methods[[label]])) {
    schemas <- grep(sprintf("^[^(]*\\(%s ", label), list_ops()$schema, value = TRUE)
    ops <- unique(sub("[.(].*", "", schemas))
    object_methods[[label]] <- structure(as.list(ops), names = sub(".*::", "", ops))
  }
  object_methods[[label]]
}

script_methods <- function(object) {
  if (inherits(object, "ScriptModule")) unlist(call_op("jit::methods", object))
}

script_function <- function(x, name) {
  if (!name %in% script_methods(x)) {
    fail("unknown_op", "this ", class(x)[1L], " has no method '", name, "'")
  }
  function(...) {
    given <- list(...)
    named <- nzchar(names(given) %||% character(length(given)))
    call_op("jit::call", x, unname(given[!named]), if (any(named)) given[named], method = name)
  }
}

`$.tffi_object` <- function(x, name) {
  op <- methods_of(x)[[name]]
  if (is.null(op)) return(script_function(x, name))
  function(...) {
    result <- .Call(C_call_function, op, list(x, ...))
    if (is.null(result)) invisible() else result
  }
}

.DollarNames.tffi_object <- function(x, pattern = "") {
  sort(grep(pattern, c(names(methods_of(x)), script_methods(x)), value = TRUE))
}

print.tffi_object <- function(x, ...) {
  cat("<", class(x)[1L], ">\n", sep = "")
  invisible(x)
}
