# The functions that the runtime's ops become, with their help.

# These have no class, so that `$` costs no dispatch and R completes their names by itself.
# R grows a table only when nearly all its buckets are in use, so the large ones start large.
torch <- new.env(parent = emptyenv(), size = 8191L)
tensor_methods <- new.env(parent = emptyenv(), size = 2039L)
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

# Ops outside ATen often have no result: these hide their NULL.
quiet_function <- function(name) {
  force(name)
  structure(class = "tffi_op", function(...) {
    result <- .Call(C_call_function, name, list(...))
    if (is.null(result)) invisible() else result
  })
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
