# Parts of a tensor: its ends, its groups, its elements and the differences between them.

# `end` is head or tail, which R applies to the positions along each dimension.
end_of <- function(x, n, end) {
  if (rank_of(x) == 0L) x <- flattened(x)
  n <- numbers_of(n)
  if (!is.numeric(n) || all(is.na(n)) || length(n) > rank_of(x)) {
    fail("value", "'n' must be a number, or one for each of the first dimensions")
  }
  for (i in which(!is.na(n))) {
    positions <- end(seq_len(dim(x)[i]), n[i])
    first <- if (length(positions) > 0L) positions[1L] else 1L
    x <- call_zero_based("narrow", x, i - 1L, first - 1L, length(positions))
  }
  copied(x)
}

head.tffi_tensor <- function(x, n = 6L, ...) {
  refuse_arguments("head", ...)
  end_of(x, n, head)
}

# keepnums chooses names, of which a tensor has none.
tail.tffi_tensor <- function(x, n = 6L, keepnums = FALSE, ...) {
  refuse_arguments("tail", ...)
  end_of(x, n, tail)
}

as.list.tffi_tensor <- function(x, ...) call_zero_based("unbind_copy", flattened(x), 0L)

lengths.tffi_tensor <- function(x, use.names = TRUE) lengths(detached_numbers(x))

split.tffi_tensor <- function(x, f, drop = FALSE, ...) {
  f <- if (is.list(f)) lapply(f, detached_numbers) else detached_numbers(f)
  groups <- split(seq_along(x), f, drop = drop, ...)
  x <- flattened(x)
  lapply(groups, function(positions) picked(x, positions))
}

relist.tffi_tensor <- function(flesh, skeleton = attr(flesh, "skeleton")) {
  flesh <- common_tensors(list(flesh, skeleton))[[1L]]
  reshaped(flesh, dim(if (is.matrix(skeleton)) skeleton else flesh))
}

subset.tffi_tensor <- function(x, subset = TRUE, select = TRUE, drop = FALSE, ...) {
  refuse_arguments("subset", ...)
  subset <- detached_numbers(subset)
  if (!is.logical(subset)) fail("type", "'subset' must be logical")
  subset <- as.vector(subset & !is.na(subset))
  if (is.matrix(x)) x[subset, select, drop = drop] else flattened(x)[subset, drop = FALSE]
}

# A matrix loses each row that holds a NaN.
complete_part <- function(x, class) {
  if (rank_of(x) > 2L || !anyNA(x)) return(copied(x))
  if (rank_of(x) == 0L) x <- flattened(x)
  is_omitted <- if (is.matrix(x)) rowSums(is.na(x)) > 0 else is.na(x)
  omitted <- structure(which(is_omitted), class = class)
  structure(picked(x, which(!is_omitted)), na.action = omitted)
}

na.omit.tffi_tensor <- function(object, ...) complete_part(object, "omit")

na.exclude.tffi_tensor <- function(object, ...) complete_part(object, "exclude")

na.fail.tffi_tensor <- function(object, ...) {
  if (anyNA(object)) fail("value", "missing values in object")
  object
}

diff.tffi_tensor <- function(x, lag = 1L, differences = 1L, ...) {
  refuse_arguments("diff", ...)
  check_count(lag, "lag", 1L)
  check_count(differences, "differences", 1L)
  if (!is.matrix(x)) x <- flattened(x)
  if (lag * differences >= nrow(x)) {
    return(picked(if (getRversion() >= "4.6") promoted(x, "integer") else flattened(x), integer()))
  }
  for (i in seq_len(differences)) {
    count <- nrow(x) - lag
    x <- call_zero_based("narrow", x, 0L, lag, count) - call_zero_based("narrow", x, 0L, 0L, count)
  }
  x
}

diffinv.tffi_tensor <- function(x, lag = 1L, differences = 1L, xi, ...) {
  refuse_arguments("diffinv", ...)
  check_count(lag, "lag", 1L)
  check_count(differences, "differences", 1L)
  columns <- promoted(as_columns(x, "diffinv"), "double")
  xi <- if (missing(xi)) matrix(0, lag * differences, ncol(columns)) else cbind(xi)
  if (any(dim(xi) != c(lag * differences, ncol(columns)))) {
    fail("value", "'xi' must have lag * differences rows, and the columns of 'x'")
  }
  for (order in seq(differences - 1L, 0L)) {
    first <- head(if (order > 0L) diff(xi, lag, order) else xi, lag)
    columns <- lagged_sums(rbind(first, columns), lag)
  }
  if (is.matrix(x)) columns else flattened(columns)
}

# Adds to each row every `lag`th row above it.
lagged_sums <- function(x, lag) {
  padded <- rbind(x, filled_like(x, 0, c(-nrow(x) %% lag, ncol(x))))
  blocks <- call_op("reshape", padded, c(nrow(padded) / lag, lag, ncol(x)))
  head(call_op("reshape", call_zero_based("cumsum", blocks, 0L), dim(padded)), nrow(x))
}
