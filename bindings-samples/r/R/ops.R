# The functions that the runtime's ops become, with their help.

# These have no class, so that `$` costs no dispatch and R completes their names by itself.
# R grows a table only when nearly all its buckets are in use, so the large ones start large.
torch <- new.env(parent = emptyenv(), size = 8191L)
tensor_members <- new.env(parent = emptyenv(), size = 2039L)
members_by_class <- new.env(parent = emptyenv())
dtypes <- new.env(parent = emptyenv())

.onLoad <- function(libname, pkgname) {
  find_masked(baseenv())
  .Call(C_context_start, topenv())
  for (dtype in call_op("torchffi::dtypes")) dtypes[[dtype$name]] <- dtype
  bind_ops()
}

reference_to <- function(name) .Call(C_function_reference, name)

op_function <- function(name) {
  fun <- .Call(C_function_new, reference_to(name), NULL)
  attributes(fun) <- list(class = "tffi_op", name = name)
  fun
}

bind_namespace <- function(namespace) {
  ops <- new.env(parent = emptyenv())
  for (op in call_op("torchffi::names", namespace)) {
    ops[[op$name]] <- op_function(paste0(namespace, "::", op$name))
  }
  ops
}

# Where names clash, a namespace wins over an ATen op, and that over one of the runtime's own.
bind_ops <- function() {
  list2env(as.list(bind_namespace("torchffi")), torch)
  for (op in call_op("torchffi::names", "aten")) {
    torch[[op$name]] <- op_function(op$name)
    if (op$method) tensor_members[[op$name]] <- reference_to(op$name)
  }
  for (namespace in setdiff(sub("::.*", "", list_ops()$name), "aten")) {
    torch[[namespace]] <- bind_namespace(namespace)
  }
  rm(list = names(members_by_class), envir = members_by_class)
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
  op_help(attr(x, "name"))
  invisible(x)
}
