# `[`, `[<-` and reshaping, by the rules of R's arrays.

reversed <- function(x) .Call(C_indexing_reversed, x)

flattened <- function(x) .Call(C_indexing_flattened, x)

# R itself resolves a subscript, on a sequence that takes no memory. An NA in the answer is left for
# the caller to refuse.
positions_of <- function(subscript, shape) {
  if (is.object(subscript) && inherits(subscript, "integer64")) subscript <- as.double(subscript)
  cells <- seq_len(prod(shape))
  if (is.logical(subscript)) {
    if (length(subscript) > length(cells)) fail("index", "logical subscript too long")
    return(cells[subscript])
  }
  if (!is.numeric(subscript) && !is.null(subscript)) {
    fail("type", "a subscript must be numeric or logical, not ", class(subscript)[1L])
  }
  # A plain exclusion can't fail, and a handler costs more than all the rest.
  if (is.null(dim(subscript)) && !anyNA(subscript) && all(subscript < 0)) return(cells[subscript])
  # Dimensions make R store the sequence, so it gets them only where they matter.
  if (is.matrix(subscript) && length(shape) > 1L) dim(cells) <- shape
  withCallingHandlers(cells[subscript], error = function(e) fail("index", conditionMessage(e)))
}

`[.tffi_tensor` <- function(x, ..., drop = TRUE) .Call(C_indexing_select, x, drop, environment())

# As with an array, the result is a new value, and other names for `x` keep the old one. Only a
# parameter is written in place.
`[<-.tffi_tensor` <- function(x, ..., value) .Call(C_assignment_replace, x, value, environment())

`[[.tffi_tensor` <- function(x, ..., exact = TRUE) {
  for (subscript in list(...)) {
    if (length(subscript) != 1L) fail("index", "[[ takes one position for each subscript: use [")
  }
  element <- x[...]
  if (length(element) != 1L) fail("index", "[[ must select one element, not ", length(element))
  element
}

`[[<-.tffi_tensor` <- function(x, ..., value) {
  `[[.tffi_tensor`(x, ...)
  if (length(value) != 1L) fail("value", "[[<- takes one new element, not ", length(value))
  `[<-.tffi_tensor`(x, ..., value = value)
}

# A copy, since whether a view could serve depends on the strides.
`dim<-.tffi_tensor` <- function(x, value) {
  sizes <- if (is.null(value)) length(x) else if (is.numeric(value)) as.double(value) else NA
  if (!isTRUE(all(sizes >= 0, sizes < 2^63) && prod(sizes) == length(x))) {
    fail("value", "dims [", toString(value), "] do not match the tensor's length, ", length(x))
  }
  .Call(C_indexing_reshaped, x, as.double(sizes))
}

# Under no-grad, a view of a parameter would itself look like a parameter, and `[<-` would
# write through it.
viewable <- function(x) {
  if (.Call(C_array_requires_grad, x) && !is_recorded(x)) call_op("detach", x) else x
}

t.tffi_tensor <- function(x) {
  rank <- .Call(C_array_rank, x)
  if (rank > 2L) fail("value", "t() needs a vector or a matrix: see aperm()")
  x <- viewable(x)
  if (rank == 2L) .Call(C_indexing_reversed, x) else call_zero_based("reshape", x, 1L, length(x))
}

aperm.tffi_tensor <- function(a, perm = NULL, resize = TRUE, ...) {
  if (...length() > 0L) fail("type", "aperm() of a tensor takes only perm and resize")
  if (any(perm < 1)) fail("value", "perm must be a permutation of the dimensions")
  a <- viewable(a)
  result <- if (is.null(perm)) reversed(a) else with_index_base(1L, call_op("permute", a, perm))
  if (!resize) dim(result) <- dim(a)
  result
}
