# `[`, `[<-` and reshaping, by the rules of R's arrays.
#
# Runs and whole masks go straight to an op. R itself resolves any other subscript, on a sequence of
# positions that takes no memory, and the ops then see only plain offsets.

# The same elements with the dimensions reversed, so that R's order becomes PyTorch's.
reversed <- function(x) call_zero_based("permute", x, -seq_along(shape_of(x)))

flattened <- function(x) call_zero_based("reshape", reversed(x), -1L)

# The subscripts as R values, with an empty one as every position.
subscripts_of <- function(.shape, ...) {
  written <- as.vector(substitute(list(...)), "list")[-1L]
  if (length(written) == 0L) return(list(seq_len(prod(.shape))))
  if (length(written) == 1L) .shape <- prod(.shape)
  if (length(written) != length(.shape)) {
    fail("index", length(written), " subscripts for a tensor of ", length(.shape), " dimensions")
  }
  for (i in seq_along(written)) {
    empty <- is.name(written[[i]]) && !nzchar(written[[i]])
    written[i] <- list(if (empty) seq_len(.shape[i]) else plain_subscript(...elt(i), .shape[i]))
  }
  names(written) <- NULL
  written
}

plain_subscript <- function(subscript, extent) {
  if (is_run(subscript, extent)) return(subscript)
  if (is_tensor(subscript)) subscript <- as.array(subscript)
  if (inherits(subscript, "integer64")) subscript <- as.double(subscript)
  if (!is.numeric(subscript) && !is.logical(subscript) && !is.null(subscript)) {
    fail("type", "a subscript must be numeric or logical, not ", class(subscript)[1L])
  }
  if (is.logical(subscript) && length(subscript) > extent) {
    fail("index", "logical subscript too long")
  }
  subscript
}

# The positions that subscripts select in an array of this shape, counted in R's order.
cells_of <- function(shape, subscripts) {
  cells <- seq_len(prod(shape))
  # Dimensions make R store the sequence, so it gets them only where they matter.
  first <- subscripts[[1L]]
  by_coordinates <- length(subscripts) > 1L || is.numeric(first) && is.matrix(first)
  if (by_coordinates && length(shape) > 1L) dim(cells) <- shape
  found <- withCallingHandlers(
    do.call(`[`, c(list(cells), subscripts)),
    error = function(error) fail("index", conditionMessage(error))
  )
  if (anyNA(found)) fail("index", "subscript out of bounds, or NA")
  found
}

offsets_on <- function(x, positions) {
  count <- as.double(length(positions))
  move(.Call(C_array_to_tensor, positions - 1L, count, dtypes$int64$code), device_of(x))
}

# Whether a subscript counts up in ones from a whole number, within bounds.
is_run <- function(subscript, extent) .Call(C_array_is_run, subscript, extent)

# A run of neighbours is a view, and anything else a copy.
select_along <- function(x, axis, extent, positions) {
  if (!is_run(positions, extent)) {
    positions <- cells_of(extent, list(positions))
    if (!is_run(positions, extent)) {
      return(call_zero_based("index_select", x, axis - 1L, offsets_on(x, positions)))
    }
  }
  if (length(positions) == extent) return(x)
  call_zero_based("narrow", x, axis - 1L, positions[[1L]] - 1L, length(positions))
}

# A tensor of one element is left to the general path, which knows when to drop its dimension.
is_whole_mask <- function(mask, shape) {
  is_tensor(mask) && dtype_of(mask) == "bool" && identical(shape_of(mask), shape) &&
    prod(shape) > 1 && .Call(C_array_layout, mask) == "strided"
}

`[.tffi_tensor` <- function(x, ..., drop = TRUE) {
  if (...length() <= 1L && missing(..1)) return(x)
  shape <- shape_of(x)
  if (...length() == 1L && is_whole_mask(..1, shape)) {
    return(call_zero_based("masked_select", reversed(x), reversed(move(..1, device_of(x)))))
  }
  subscripts <- subscripts_of(shape, ...)
  if (length(subscripts) == length(shape)) {
    for (axis in seq_along(shape)) x <- select_along(x, axis, shape[axis], subscripts[[axis]])
  } else {
    x <- call_zero_based("take", reversed(x), offsets_on(x, cells_of(shape, subscripts)))
  }
  # One element found by a mask or by several positions is still a vector.
  if (drop && (length(subscripts) > 1L || length(subscripts[[1L]]) == 1L)) {
    x <- call_zero_based("squeeze", x)
  }
  x
}

# As with an array, the result is a new value: other names for `x` keep the old one.
`[<-.tffi_tensor` <- function(x, ..., value) {
  cells <- as.vector(cells_of(shape_of(x), subscripts_of(shape_of(x), ...)))
  if (length(cells) > 0L && (length(value) == 0L || length(cells) %% length(value) != 0)) {
    fail("value", "number of items to replace is not a multiple of replacement length")
  }
  dtype <- holding_dtype(x, value)
  values <- if (is_tensor(value)) {
    flattened(cast(value, dtype))
  } else {
    copy_in(value, length(value), dtype)
  }
  # R lets the last of several writes to a cell win, where libtorch promises no order.
  last <- which(!duplicated(cells, fromLast = TRUE))
  values <- move(values, device_of(x))
  values <- call_zero_based("take", values, offsets_on(x, (last - 1L) %% length(values) + 1L))
  target <- reversed(cast(x, dtype))
  reversed(call_zero_based("put", target, offsets_on(x, cells[last]), values))
}

`dim<-.tffi_tensor` <- function(x, value) {
  if (is.null(value)) return(flattened(x))
  if (!is.numeric(value) || !isTRUE(all(value >= 0) && prod(value) == length(x))) {
    fail("value", "dims [", toString(value), "] do not match the tensor's length, ", length(x))
  }
  reversed(call_zero_based("reshape", reversed(x), as.list(rev(value))))
}

t.tffi_tensor <- function(x) {
  if (length(shape_of(x)) > 2L) fail("value", "t() needs a vector or a matrix: see aperm()")
  if (length(shape_of(x)) == 2L) reversed(x) else call_zero_based("reshape", x, c(1L, length(x)))
}

aperm.tffi_tensor <- function(a, perm = NULL, ...) {
  if (is.null(perm)) reversed(a) else with_index_base(1L, call_op("permute", a, perm))
}
