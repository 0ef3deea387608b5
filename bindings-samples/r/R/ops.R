# The functions that the runtime's ops become, with their help.

new_namespace <- function(path) {
  structure(new.env(parent = emptyenv()), class = c("tffi_namespace", "environment"), path = path)
}

torch <- new_namespace("torch")
tensor_methods <- new.env(parent = emptyenv())
methods_by_class <- new.env(parent = emptyenv())
dtypes <- new.env(parent = emptyenv())
bound <- new.env(parent = emptyenv())

.onLoad <- function(libname, pkgname) {
  find_masked(asNamespace("stats"))
  .Call(C_context_start, topenv())
  for (dtype in call_op("torchffi::dtypes")) dtypes[[dtype$name]] <- dtype
  bind_ops()
}

reference_to <- function(name) .Call(C_function_reference, name)

op_function <- function(name) {
  op <- reference_to(name)
  fun <- function(...) {
    value <- .External(C_function_call, op, ...)
    if (is.null(value)) invisible() else value
  }
  attributes(fun) <- list(class = "tffi_op", name = name)
  fun
}

# The full names of a namespace's ops, by their short ones. The attribute says which are methods.
ops_in <- function(namespace) {
  ops <- call_op("torchffi::names", namespace)
  short <- vapply(ops, `[[`, "", "name")
  full <- if (namespace == "aten") short else sprintf("%s::%s", namespace, short)
  structure(full, names = short, is_method = vapply(ops, `[[`, NA, "method"))
}

bind_functions <- function(ops, namespace) list2env(lapply(ops, op_function), namespace)

# Where names clash, the later wins. For functions, the order is the runtime's own ops, ATen's,
# those that PyTorch's Python redefines, and namespaces. For methods, it is plugins', ATen's,
# those redefined, and fields.
bind_ops <- function() {
  bound$plugins <- call_op("torchffi::plugins")
  core <- c("torchffi", "aten", "torch")
  others <- setdiff(sub("::.*", "", list_ops()$name), c(core, "functional"))
  ops <- lapply(structure(c(others, core), names = c(others, core)), ops_in)
  for (namespace in core) bind_functions(ops[[namespace]], torch)
  for (namespace in others) {
    path <- paste0("torch$", namespace)
    torch[[namespace]] <- bind_functions(ops[[namespace]], new_namespace(path))
  }
  if (!"nn" %in% others) torch$nn <- new_namespace("torch$nn")
  functional <- bind_functions(ops_in("functional"), new_namespace("torch$nn$functional"))
  assign("functional", functional, envir = torch$nn)
  for (namespace in ops) {
    methods <- namespace[attr(namespace, "is_method") & !names(namespace) %in% names(tensor_fields)]
    list2env(lapply(methods, reference_to), tensor_methods)
  }
  rm(list = names(methods_by_class), envir = methods_by_class)
}

# Binds the ops again, and says so, if a plugin has been loaded since.
bind_new_ops <- function() {
  is_behind <- !identical(bound$plugins, call_op("torchffi::plugins"))
  if (is_behind) bind_ops()
  is_behind
}

`$.tffi_namespace` <- function(x, name) {
  member <- .subset2(x, name)
  if (is.null(member)) other_op(x, name) else member
}

other_op <- function(namespace, name) {
  path <- attr(namespace, "path")
  if (bind_new_ops()) return(`$.tffi_namespace`(eval(str2lang(path)), name))
  hint <- if (name %in% names(torch$nn$functional)) {
    sprintf(": call torch$nn$functional$%s()", name)
  }
  fail("unknown_op", path, " has no op '", name, "'", hint %||% suggestion(name, names(namespace)))
}

# The end of a message about a misspelt name. It is empty if no candidate is near.
suggestion <- function(name, candidates) {
  distances <- utils::adist(name, candidates, ignore.case = TRUE)[1L, ]
  nearest <- sort(candidates[distances == min(distances, max(2, nchar(name) %/% 3))])
  if (length(nearest) == 0L) return("")
  paste0(": did you mean ", paste(utils::head(nearest, 3L), collapse = " or "), "?")
}

print.tffi_namespace <- function(x, ...) {
  cat("<", attr(x, "path"), ": ", length(names(x)), " names>\n", sep = "")
  invisible(x)
}

# `parameter` is the keyword or the position with which `text` was given.
expanded_if_path <- function(text, op, parameter) {
  if (is.numeric(parameter)) {
    name_at <- function(overload) overload$parameters[parameter][[1L]]$name %||% ""
    parameter <- vapply(call_op("torchffi::describe", op), name_at, "")
  }
  is_path <- any(parameter %in% c("path", "source", "filename", "loaders", "saver")) ||
    grepl("(load_plugin|_file)$", op)
  if (is_path) path.expand(text) else text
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
