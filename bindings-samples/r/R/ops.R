# The functions and methods that the runtime's ops become, with their help and completion.

# These have no class, so that `$` costs no dispatch and R completes their names by itself.
torch <- new.env(parent = emptyenv())
tensor_methods <- new.env(parent = emptyenv())
object_methods <- new.env(parent = emptyenv())
dtypes <- new.env(parent = emptyenv())

.onLoad <- function(libname, pkgname) {
  .Call(C_context_start)
  for (dtype in call_op("torchffi::dtypes")) dtypes[[dtype$name]] <- dtype
  bind_ops()
}

op_function <- function(name) {
  # Each call looks these two up, and finds them soonest here, as plain values.
  name <- name
  list <- list
  fun <- function(...) .Call(C_call_function, name, list(...))
  class(fun) <- "tffi_op"
  fun
}

# Ops outside ATen often have no result, and are rarely hot: these hide their NULL.
quiet_function <- function(name) {
  force(name)
  structure(function(...) call_op(name, ...), class = "tffi_op")
}

bind_namespace <- function(namespace) {
  ops <- new.env(parent = emptyenv())
  for (op in call_op("torchffi::names", namespace)) {
    ops[[op$name]] <- quiet_function(paste0(namespace, "::", op$name))
  }
  ops
}

# Where names clash, a namespace wins over an ATen op, and that over one of the runtime's own.
bind_ops <- function() {
  list2env(as.list(bind_namespace("torchffi")), torch)
  for (op in call_op("torchffi::names", "aten")) {
    torch[[op$name]] <- op_function(op$name)
    if (op$method) tensor_methods[[op$name]] <- op$name
  }
  for (namespace in setdiff(sub("::.*", "", list_ops()$name), "aten")) {
    torch[[namespace]] <- bind_namespace(namespace)
  }
  rm(list = names(object_methods), envir = object_methods)
}

list_ops <- function(pattern = "*") {
  ops <- call_op("torchffi::ops", pattern)
  columns <- c(name = "name", schema = "schema", path = "path")
  list2DF(lapply(columns, function(column) vapply(ops, `[[`, "", column)))
}

op_help <- function(name) {
  overloads <- call_op("torchffi::describe", name)
  for (overload in overloads) {
    writeLines(strwrap(overload$schema, exdent = 8L))
    if (isTRUE(nzchar(overload$doc))) writeLines(strwrap(overload$doc, indent = 4L, exdent = 4L))
  }
  invisible(overloads)
}

print.tffi_op <- function(x, ...) {
  op_help(environment(x)$name)
  invisible(x)
}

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

tensor_field <- function(x, name) {
  field <- tensor_fields[[name]]
  if (!is.null(field)) return(field(x))
  hint <- if (is.function(torch[[name]])) sprintf(": call torch$%s()", name)
  fail("unknown_op", "a tensor has no method or field '", name, "'", hint)
}

`$.tffi_tensor` <- function(x, name) {
  if (is.null(tensor_methods[[name]])) return(tensor_field(x, name))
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

`$.tffi_object` <- function(x, name) {
  op <- methods_of(x)[[name]]
  if (!is.null(op)) return(function(...) call_op(op, x, ...))
  if (!name %in% script_methods(x)) {
    fail("unknown_op", "this ", class(x)[1L], " has no method '", name, "'")
  }
  function(...) {
    given <- list(...)
    named <- nzchar(names(given) %||% character(length(given)))
    call_op("jit::call", x, unname(given[!named]), if (any(named)) given[named], method = name)
  }
}

.DollarNames.tffi_object <- function(x, pattern = "") {
  sort(grep(pattern, c(names(methods_of(x)), script_methods(x)), value = TRUE))
}

print.tffi_object <- function(x, ...) {
  cat("<", class(x)[1L], ">\n", sep = "")
  invisible(x)
}
