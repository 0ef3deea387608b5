# What follows `$` on a tensor or an object, with its completion.

`$.tffi_tensor` <- function(x, name) .Call(C_member_of, x, name)
`$.tffi_object` <- `$.tffi_tensor`

refuse_member <- function(x, name) {
  hint <- if (is.function(torch[[name]])) sprintf(": call torch$%s()", name)
  fail("unknown_op", "a tensor has no method or field '", name, "'", hint)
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
  sort(grep(pattern, names(tensor_members), value = TRUE))
}

# An object's methods are the ops whose first parameter has its class: references to them, by name.
methods_of <- function(object) {
  label <- class(object)[1L]
  if (is.null(members_by_class[[label]])) {
    schemas <- grep(sprintf("^[^(]*\\(%s ", label), list_ops()$schema, value = TRUE)
    ops <- unique(sub("[.(].*", "", schemas))
    references <- structure(lapply(ops, reference_to), names = sub(".*::", "", ops))
    members_by_class[[label]] <- list2env(references, parent = emptyenv())
  }
  members_by_class[[label]]
}

script_methods <- function(object) {
  if (inherits(object, "ScriptModule")) unlist(call_op("jit::methods", object))
}

# For a name that `$` did not find. The class's methods may not have been listed yet.
other_method <- function(x, name) {
  if (!is.null(methods_of(x)[[name]])) return(.Call(C_member_of, x, name))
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
