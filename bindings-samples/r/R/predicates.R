# Tests of a tensor. They give R's own logicals, which `if` can read.

is.numeric.tffi_tensor <- function(x) mode_of(x) %in% c("integer", "double")

is.matrix.tffi_tensor <- function(x) rank_of(x) == 2L

# One dimension makes a plain vector.
is.array.tffi_tensor <- function(x) rank_of(x) > 1L

is.na.tffi_tensor <- function(x) numbers_of(call_op("isnan", x))

# R tells NA from its other NaNs by their bits, which a float64 keeps.
is.nan.tffi_tensor <- function(x) if (anyNA(x)) is.nan(detached_numbers(x)) else is.na(x)

is.finite.tffi_tensor <- function(x) numbers_of(call_op("isfinite", x))

is.infinite.tffi_tensor <- function(x) numbers_of(call_op("isinf", x))

anyNA.tffi_tensor <- function(x, recursive = FALSE) {
  mode_of(x) %in% c("double", "complex") && call_op("item", call_op("any", call_op("isnan", x)))
}

is.unsorted.tffi_tensor <- function(x, na.rm = FALSE, strictly = FALSE) {
  is.unsorted(detached_numbers(x), na.rm, strictly)
}

isSymmetric.tffi_tensor <- function(object, ...) {
  is.matrix(object) && isSymmetric(detached_numbers(object), ...)
}

all.equal.tffi_tensor <- function(target, current, ...) {
  current <- detached_numbers(current)
  if (is.array(current) && rank_of(current) == 1L) current <- as.vector(current)
  all.equal(detached_numbers(target), current, ...)
}
