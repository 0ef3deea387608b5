# The masks of sapply() and its kin, which join their results. R's own leave tensors in a list.

is_tensor_list <- function(x) is.list(x) && is_joinable(x)

simplify2array <- function(x, higher = TRUE, except = c(0L, 1L)) {
  result <- masked$simplify2array(x, higher, except)
  if (!is.list(result) || !is_tensor_list(x)) return(result)
  size <- unique(c(lengths(x)))
  if (length(size) > 1L || (size == 0 && 0L %in% except)) return(x)
  if (size == 1 && 1L %in% except) return(joined(x))
  shapes <- unique(lapply(x, function(item) if (is.array(item)) dim(item) else size))
  reshaped(joined(x), c(if (higher && length(shapes) == 1L) shapes[[1L]] else size, length(x)))
}

simplified <- function(answers, how) {
  if (base::isFALSE(how)) answers else simplify2array(answers, higher = how == "array")
}

sapply <- function(X, FUN, ..., simplify = TRUE, USE.NAMES = TRUE) {
  FUN <- match.fun(FUN)
  answers <- masked$sapply(X = X, FUN = FUN, ..., simplify = FALSE, USE.NAMES = USE.NAMES)
  simplified(answers, simplify)
}

mapply <- function(FUN, ..., MoreArgs = NULL, SIMPLIFY = TRUE, USE.NAMES = TRUE) {
  FUN <- match.fun(FUN)
  answers <- masked$mapply(
    FUN = FUN, ..., MoreArgs = MoreArgs, SIMPLIFY = FALSE, USE.NAMES = USE.NAMES
  )
  simplified(answers, SIMPLIFY)
}

replicate <- function(n, expr, simplify = "array") {
  sapply(integer(n), eval.parent(substitute(function(...) expr)), simplify = simplify)
}

# The function that R makes looks mapply() up by name.
Vectorize <- function(FUN, ...) {
  vectorized <- masked$Vectorize(FUN, ...)
  if (!identical(vectorized, FUN)) {
    environment(vectorized) <- list2env(list(mapply = mapply), parent = environment(vectorized))
  }
  vectorized
}

Reduce <- function(f, x, init, right = FALSE, accumulate = FALSE, ...) {
  if (length(x) > 0L) f <- match.fun(f)
  result <- masked$Reduce(f, x, init, right, accumulate, ...)
  is_joined <- accumulate && (function(simplify = TRUE) simplify)(...)
  if (is_joined && is_tensor_list(result) && all(lengths(result) == 1L)) joined(result) else result
}

tapply <- function(X, INDEX, FUN = NULL, ..., default = NA, simplify = TRUE) {
  if (!is.null(FUN)) FUN <- match.fun(FUN)
  groups <- detached_numbers(INDEX)
  cells <- masked$tapply(
    X = X, INDEX = groups, FUN = FUN, ..., default = default, simplify = simplify
  )
  if (!simplify || !is_tensor_list(cells) || any(lengths(cells) != 1L)) return(cells)
  # R loses the table's shape when it stores tensors there.
  reshaped(joined(cells), dim(masked$tapply(X, groups, length)))
}

# R gives FUN the slices of a tensor as arrays. Those of a recorded one must stay tensors.
apply <- function(X, MARGIN, FUN, ..., simplify = TRUE) {
  FUN <- match.fun(FUN)
  answers <- if (is_recorded(X)) {
    slices <- slices_of(X, MARGIN)
    places <- array(seq_along(slices), dim(X)[MARGIN])
    on_slice <- function(place) FUN(slices[[place]], ...)
    masked$apply(places, seq_len(rank_of(places)), on_slice, simplify = simplify)
  } else {
    masked$apply(X = X, MARGIN = MARGIN, FUN = FUN, ..., simplify = simplify)
  }
  if (!base::isTRUE(simplify) || !is_tensor_list(answers)) return(answers)
  shape <- structure(dim(X), names = names(dimnames(X)))[MARGIN]
  if (length(answers) == prod(shape) && length(unique(c(lengths(answers)))) > 1L) return(answers)
  elements <- joined(answers)
  size <- length(elements) / prod(shape)
  reshaped(elements, c(if (size != 1) size, unname(shape)))
}

# R's own gives the tensor's class to an array.
marginSums <- function(x, margin = NULL) {
  if (!is_tensor(x)) return(masked$marginSums(x, margin))
  if (length(margin) == 0L) return(sum(x))
  reshaped(joined(lapply(slices_of(x, margin), sum)), dim(x)[margin])
}

margin.table <- marginSums

slices_of <- function(x, margin) {
  margin <- if (is.numeric(margin)) seq_len(rank_of(x))[margin]
  if (length(margin) == 0L || anyNA(margin)) fail("value", "'MARGIN' does not match dim(X)")
  within <- seq_len(rank_of(x))[-margin]
  x <- reshaped(aperm(x, c(within, margin)), c(dim(x)[within], prod(dim(x)[margin])))
  call_zero_based("unbind_copy", x, length(within))
}
