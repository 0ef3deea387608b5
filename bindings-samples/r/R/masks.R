# The functions of R that allow no method, and would silently give a wrong answer for a
# tensor. Without a tensor, each gives what the function that it masks does.

masked <- new.env(parent = emptyenv())

# Takes the masked functions as `environment` finds them.
find_masked <- function(environment) {
  names <- base::c(
    "%o%", "append", "apply", "ave", "c", "drop", "ifelse", "isFALSE", "isTRUE", "mapply",
    "marginSums", "outer", "pmax", "pmin", "Reduce", "replace", "sapply", "simplify2array",
    "sprintf", "tapply", "unlist", "Vectorize"
  )
  for (name in names) masked[[name]] <- get0(name, environment, "function") %||% masked[[name]]
}

# For the package's code that runs at installation. .onLoad() takes those of the R that loads it.
find_masked(asNamespace("stats"))

# A package attached earlier may have its own, as Matrix has a drop().
.onAttach <- function(libname, pkgname) {
  find_masked(parent.env(as.environment(paste0("package:", pkgname))))
}

# R dispatches on the first argument alone, and else makes a list.
c <- function(...) {
  result <- if (nargs() > 0L && is.object(..1) && !is_tensor(..1)) {
    c_from(parent.frame())(...)
  } else {
    masked$c(...)
  }
  if (!is.list(result)) return(result)
  items <- if (match("recursive", ...names(), 0L)) result else list(...)
  if (is_joinable(items)) c.tffi_tensor(...) else result
}

# A class's method may be one that only the caller sees.
c_from <- function(caller) {
  eval(call("function", formals(c), as.call(list(masked$c, quote(...)))), caller)
}

append <- function(x, values, after = length(x)) {
  if (is.list(x) || !is_joinable(list(x, values))) return(masked$append(x, values, after))
  both <- common_tensors(list(x %||% logical(), values %||% logical()))
  x <- flattened(both[[1L]])
  after <- min(after, length(x))
  check_count(after, "after")
  c(head(x, after), both[[2L]], tail(x, length(x) - after))
}

unlist <- function(x, recursive = TRUE, use.names = TRUE) {
  result <- masked$unlist(x, recursive, use.names)
  if (is.list(result) && is_joinable(if (recursive) result else x)) joined(result) else result
}

drop <- function(x) if (is_tensor(x)) copied(call_op("squeeze", x)) else masked$drop(x)

isTRUE <- function(x) masked$isTRUE(if (is_single_tensor(x)) detached_numbers(x) else x)

isFALSE <- function(x) masked$isFALSE(if (is_single_tensor(x)) detached_numbers(x) else x)

is_single_tensor <- function(x) is_tensor(x) && length(x) == 1

# R's own formats only a tensor's first element.
sprintf <- function(fmt, ...) {
  if (!any_tensor(list(...))) return(masked$sprintf(fmt, ...))
  do.call(masked$sprintf, c(list(fmt), lapply(list(...), detached_numbers)), quote = TRUE)
}

# R's own would flatten a matrix. With a plain test, a branch that nothing takes is not evaluated.
ifelse <- function(test, yes, no) {
  chosen <- detached_numbers(test)
  has_tensor <- if (is_tensor(test)) {
    is_tensor(yes) || is_tensor(no)
  } else if (is.logical(test)) {
    (any(test, na.rm = TRUE) && is_tensor(yes)) || (!all(test, na.rm = TRUE) && is_tensor(no))
  }
  if (!base::isTRUE(has_tensor)) return(masked$ifelse(chosen, yes, no))
  branches <- common_tensors(list(yes, no), if (anyNA(chosen)) "double" else "logical")
  branches <- lapply(branches, rep_len, length(chosen))
  mask <- function(x) as_tensor(as.vector(x), device = device_of(branches[[1L]]))
  result <- call_op("where", mask(chosen & !is.na(chosen)), branches[[1L]], branches[[2L]])
  if (anyNA(chosen)) result <- call_op("masked_fill", result, mask(is.na(chosen)), NA_real_)
  if (is.array(chosen)) reshaped(result, dim(chosen)) else result
}

outer <- function(X, Y, FUN = "*", ...) {
  extents <- function(x) if (is.array(x)) dim(x) else length(x)
  shaped <- function(x) reshaped(x, c(extents(X), extents(Y)))
  if (identical(FUN, "*")) {
    if (!is_tensor(X) && !is_tensor(Y)) return(masked$outer(X, Y, FUN, ...))
    refuse_arguments("outer", ...)
    both <- lapply(common_tensors(list(X, Y), "double"), flattened)
    return(shaped(call_op("outer", both[[1L]], both[[2L]])))
  }
  FUN <- match.fun(FUN)
  # A tensor leaves before R gives it the names of X and Y.
  callCC(function(leave) {
    masked$outer(X = X, Y = Y, ..., FUN = function(...) {
      values <- FUN(...)
      if (is_tensor(values)) leave(shaped(values)) else values
    })
  })
}

`%o%` <- function(X, Y) if (is_tensor(X) || is_tensor(Y)) outer(X, Y) else masked$`%o%`(X, Y)

# The rest assign into their argument, and so would overwrite a parameter under no-grad.

replace <- function(x, list, values) {
  masked$replace(if (is_tensor(x)) copied(x) else x, list, values)
}

ave <- function(x, ..., FUN = mean) masked$ave(if (is_tensor(x)) copied(x) else x, ..., FUN = FUN)

pmax <- function(..., na.rm = FALSE) {
  if (!any_tensor(list(...))) return(masked$pmax(..., na.rm = na.rm))
  parallel_extremes(if (na.rm) "fmax" else "maximum", list(...))
}

pmin <- function(..., na.rm = FALSE) {
  if (!any_tensor(list(...))) return(masked$pmin(..., na.rm = na.rm))
  parallel_extremes(if (na.rm) "fmin" else "minimum", list(...))
}

# The result has the shape of the first argument, if it has its length.
parallel_extremes <- function(op, values) {
  if (length(values) == 1L) return(copied(values[[1L]]))
  counts <- lengths(values)
  count <- if (all(counts > 0)) max(counts) else 0
  if (count > 0 && any(count %% counts != 0)) warn("an argument will be fractionally recycled")
  first <- values[[1L]]
  shape <- if (length(first) == count && !is.null(dim(first))) dim(first) else count
  fitted <- function(x) {
    if (length(x) == 1) return(call_op("expand", reshaped(x, NULL), as.list(shape)))
    if (identical(dim(x), dim(first)) && length(x) == count) return(x)
    reshaped(rep_len(x, count), shape)
  }
  values <- lapply(common_tensors(values, "integer"), fitted)
  # R's NA is a signalling NaN, which fmax() skips only after arithmetic has made it a quiet one.
  if (startsWith(op, "f")) values <- lapply(values, function(x) call_op("mul", x, 1L))
  base::Reduce(function(x, y) call_op(op, x, y), values)
}
