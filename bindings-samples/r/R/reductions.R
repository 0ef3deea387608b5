# R's Summary group, means, and sums by group.

Summary.tffi_tensor <- function(..., na.rm = FALSE) {
  x <- if (...length() == 1L) ..1 else joined(list(...))
  if (na.rm) x <- without_nan(x)
  switch(.Generic,
    sum = .Call(C_operator_apply_unary, "sum", x, "integer"),
    prod = .Call(C_operator_apply_unary, "prod", x, "double"),
    all = ,
    any = truth_of(.Generic, x),
    if (length(x) > 0) .Call(C_operator_apply_unary, .Generic, x, "integer") else
      filled_like(promoted(x, "double"), match.fun(.Generic)(double()))
  )
}

# all() or any(), as an R logical. A NaN makes it NA, unless another element settles it.
truth_of <- function(generic, x) {
  has_nan <- anyNA(x)
  if (has_nan) x <- without_nan(x)
  answer <- as.logical(call_op("item", call_op(generic, x)))
  if (has_nan && answer == (generic == "all")) NA else answer
}

range.tffi_tensor <- function(..., na.rm = FALSE, finite = FALSE) {
  x <- if (...length() == 1L) ..1 else joined(list(...))
  if (finite) x <- call_op("masked_select", x, call_op("isfinite", x))
  if (na.rm) x <- without_nan(x)
  call_op("stack", list(min(x), max(x)))
}

mean.tffi_tensor <- function(x, trim = 0, na.rm = FALSE, ...) {
  if (nargs() > 1L) {
    refuse_arguments("mean", ...)
    # R would give the median for what was surely meant as a dimension.
    if (length(trim) != 1L || !isTRUE(trim >= 0 && trim < 1)) {
      fail("value", "trim must be a fraction: to average along a dimension, use x$mean(dim)")
    }
    if (na.rm) x <- without_nan(x)
    if (trim > 0 && length(x) > 0 && !anyNA(x)) {
      if (trim >= 0.5) return(median(x))
      count <- floor(length(x) * trim)
      x <- call_zero_based("narrow", sort(x), 0L, count, length(x) - 2 * count)
    }
  }
  .Call(C_operator_apply_unary, "mean", x, "double")
}

weighted.mean.tffi_tensor <- function(x, w, ..., na.rm = FALSE) {
  refuse_arguments("weighted.mean", ...)
  if (missing(w)) return(mean(x, na.rm = na.rm))
  if (length(w) != length(x)) fail("value", "'x' and 'w' must have the same length")
  both <- lapply(common_tensors(list(x, w), "double"), flattened)
  x <- both[[1L]]
  w <- both[[2L]]
  if (na.rm) w <- call_op("masked_fill", w, call_op("isnan", x), 0)
  # A weight of zero leaves out even an element that is not finite.
  x <- call_op("masked_fill", x, call_op("eq", w, 0) & !call_op("isfinite", x), 0)
  sum(x * w) / sum(w)
}

rowsum.tffi_tensor <- function(x, group, reorder = TRUE, na.rm = FALSE, ...) {
  refuse_arguments("rowsum", ...)
  x <- promoted(as_columns(x, "rowsum"), "integer")
  group <- detached_numbers(group)
  if (length(group) != nrow(x)) fail("value", "incorrect length for 'group'")
  if (anyNA(group)) warn("missing values for 'group'")
  groups <- if (reorder) sort(unique(group), na.last = TRUE) else unique(group)
  rows <- as_tensor(match(group, groups) - 1L, device = device_of(x))
  add <- function(x) {
    call_zero_based("index_add", call_op("new_zeros", x, c(length(groups), ncol(x))), 0L, rows, x)
  }
  if (mode_of(x) == "integer" && any(abs(add(promoted(x, "double"))) >= 2^63)) {
    fail("value", "integer overflow: a sum doesn't fit int64, so convert with x$double()")
  }
  add(if (na.rm) nan_to_zero(x) else x)
}

scale.tffi_tensor <- function(x, center = TRUE, scale = TRUE) {
  x <- promoted(as_columns(x, "scale"), "double")
  column_sums <- function(x) call_zero_based("sum", x, 0L)
  counts <- column_sums(!call_op("isnan", x))
  per_column <- function(given, name, own) {
    if (is.logical(given)) return(if (given) own)
    if (length(given) != ncol(x)) {
      fail("value", "length of '", name, "' must equal the number of columns of 'x'")
    }
    flattened(common_tensors(list(x, given))[[2L]])
  }
  center <- per_column(center, "center", column_sums(nan_to_zero(x)) / counts)
  x <- if (is.null(center)) copied(x) else call_op("sub", x, center)
  counts <- call_op("clamp", column_sums(!call_op("isnan", x)) - 1L, 1L)
  scale <- per_column(scale, "scale", sqrt(column_sums(nan_to_zero(x)^2) / counts))
  if (!is.null(scale)) x <- divided_beside_nan(x, scale)
  structure(x, "scaled:center" = center, "scaled:scale" = scale)
}

# A NaN stays one, but gives the divisor no gradient, which would be NaN for its whole column.
divided_beside_nan <- function(x, divisor) {
  if (!anyNA(x)) return(call_op("div", x, divisor))
  call_op("masked_fill", call_op("div", nan_to_zero(x), divisor), call_op("isnan", x), NaN)
}
