# The functions of R that allow no method, and would silently give a wrong answer for a
# tensor. Without a tensor, each gives what the function that it masks does.

masked <- new.env(parent = emptyenv())

# Takes the masked functions as `environment` finds them.
find_masked <- function(environment) {
  names <- base::c(
    "%in%", "%o%", "all.equal", "append", "apply", "ARMAacf", "ave", "c", "drop", "encodeString",
    "fft", "gettextf", "I", "ifelse", "isFALSE", "isTRUE", "mapply", "marginSums", "match", "mvfft",
    "noquote", "outer", "Pair", "pmax", "pmin", "Reduce", "replace", "sapply", "simplify2array",
    "spec.taper", "sprintf", "tapply", "unlist", "Vectorize"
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
    called_from(parent.frame(), masked$c)(...)
  } else {
    masked$c(...)
  }
  if (!is.list(result)) return(result)
  items <- if (base::match("recursive", ...names(), 0L)) result else list(...)
  if (is_joinable(items)) c.tffi_tensor(...) else result
}

# Wraps a generic so that it dispatches from `caller`, and finds the methods defined there.
called_from <- function(caller, generic) {
  eval(call("function", formals(c), as.call(list(generic, quote(...)))), caller)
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

# A mask that gives the function R's arrays in place of tensors. R's own code would take a tensor
# for one item, or look for its shape among its attributes.
mask_with_arrays <- function(name, convert) {
  function(...) {
    if (!any_tensor(list(...))) return(masked[[name]](...))
    do.call(masked[[name]], lapply(list(...), convert), quote = TRUE)
  }
}

# Text has no gradient to lose.
encodeString <- mask_with_arrays("encodeString", detached_numbers)
gettextf <- mask_with_arrays("gettextf", detached_numbers)
sprintf <- mask_with_arrays("sprintf", detached_numbers)

ARMAacf <- mask_with_arrays("ARMAacf", numbers_of)
fft <- mask_with_arrays("fft", numbers_of)
mvfft <- mask_with_arrays("mvfft", numbers_of)
noquote <- mask_with_arrays("noquote", numbers_of)
Pair <- mask_with_arrays("Pair", numbers_of)
spec.taper <- mask_with_arrays("spec.taper", numbers_of)

# Against an empty table, R's own gives one answer for a whole tensor.
match <- function(x, table, ...) masked$match(detached_numbers(x), detached_numbers(table), ...)

`%in%` <- function(x, table) masked$`%in%`(detached_numbers(x), detached_numbers(table))

# R's own would set the class on the tensor itself, under every name for it.
I <- function(x) masked$I(if (is_tensor(x)) copied(x) else x)

# R dispatches on the target alone.
all.equal <- function(target, current, ...) {
  called_from(parent.frame(), masked$all.equal)(target, comparable_with(target, current), ...)
}

# `current`, with an array for each tensor that will be compared with one of R's values.
comparable_with <- function(target, current) {
  if (is_tensor(current) && !is_tensor(target)) {
    current <- call_op("detach", current)
    return(if (is.array(target)) as.array(current) else numbers_of(current))
  }
  is_plain_list <- function(x) is.vector(x, "list") && !is.object(x)
  if (is_plain_list(target) && is_plain_list(current)) {
    for (i in seq_len(min(length(target), length(current)))) {
      current[i] <- list(comparable_with(target[[i]], current[[i]]))
    }
  }
  current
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
