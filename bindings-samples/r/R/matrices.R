# Linear algebra: R's generics for products, systems, factors and determinants.

# A vector as a matrix of one column.
as_columns <- function(x, generic) {
  if (rank_of(x) > 2L) fail("value", generic, "() takes a vector or a matrix")
  if (rank_of(x) == 2L) x else call_op("reshape", x, c(length(x), 1L))
}

as_square <- function(x, generic) {
  x <- promoted(as_columns(x, generic), "double")
  if (nrow(x) != ncol(x)) {
    fail("value", generic, "() needs a square matrix, not [", toString(dim(x)), "]")
  }
  x
}

# A vector is a column, unless only a row conforms.
crossprod.tffi_tensor <- function(x, y = NULL, ...) {
  refuse_arguments("crossprod", ...)
  both <- common_tensors(list(x, y %||% x), "double")
  left <- t(as_columns(both[[1L]], "crossprod"))
  right <- as_columns(both[[2L]], "crossprod")
  if (!is.matrix(both[[2L]]) && ncol(left) == 1L) right <- t(right)
  left %*% right
}

tcrossprod.tffi_tensor <- function(x, y = NULL, ...) {
  refuse_arguments("tcrossprod", ...)
  both <- common_tensors(list(x, y %||% x), "double")
  left <- as_columns(both[[1L]], "tcrossprod")
  right <- as_columns(both[[2L]], "tcrossprod")
  if (!is.matrix(x) && is.matrix(y) && ncol(right) == nrow(left)) left <- t(left)
  if (is.matrix(x) && !is.matrix(both[[2L]]) && nrow(left) == 1L) right <- t(right)
  left %*% t(right)
}

solve.tffi_tensor <- function(a, b, tol = NULL, ...) {
  refuse_arguments("solve", ...)
  a <- as_square(a, "solve")
  if (missing(b)) {
    inverse <- call_op("linalg_inv", a)
    check_condition(a, tol, one_norm(inverse))
    return(inverse)
  }
  both <- common_tensors(list(a, b))
  a <- both[[1L]]
  sides <- as_columns(both[[2L]], "solve")
  if (nrow(sides) != nrow(a)) {
    fail("value", "'b' has ", nrow(sides), " rows, and 'a' has ", nrow(a))
  }
  factors <- call_op("linalg_lu_factor_ex", call_op("detach", a))
  divide <- function(sides, adjoint = FALSE) {
    call_op("linalg_lu_solve", factors$LU, factors$pivots, sides, adjoint = adjoint)
  }
  check_condition(a, tol, inverse_norm(a, divide))
  solution <- if (is_recorded(a)) call_op("linalg_solve", a, sides) else divide(sides)
  if (is.matrix(b)) solution else flattened(solution)
}

one_norm <- function(x) call_op("item", call_op("linalg_matrix_norm", call_op("detach", x), 1))

# One step of Hager's estimate of the inverse's 1-norm, which is close where a matrix is nearly
# singular. The start has no pattern that a null vector might share.
inverse_norm <- function(a, divide) {
  start <- as_tensor(matrix(2 + sin(seq_len(nrow(a)))), dtype_of(a), device_of(a))
  call_op("item", max(abs(divide(call_op("sgn", divide(start)), adjoint = TRUE))))
}

# R refuses a system whose solution would be mostly rounding error. libtorch refuses only a pivot
# of exactly zero.
check_condition <- function(a, tol, inverse_norm) {
  is_wide <- dtype_of(a) %in% c("float64", "complex128")
  tol <- tol %||% if (is_wide) .Machine$double.eps else 2^-23
  if (length(a) == 0 || !is.finite(size <- one_norm(a))) return(invisible())
  reciprocal <- if (is.finite(inverse_norm)) 1 / (size * inverse_norm) else 0
  if (reciprocal == 0 || reciprocal < tol) {
    fail(
      "linalg", "system is computationally singular: reciprocal condition number = ",
      format(reciprocal, digits = 6L)
    )
  }
}

# R reads only the upper triangle, as libtorch does, but libtorch would share its gradient
# with the lower.
chol.tffi_tensor <- function(x, pivot = FALSE, ...) {
  refuse_arguments("chol", ...)
  if (pivot) fail("not_implemented", "chol() of a tensor does not pivot")
  x <- as_square(x, "chol")
  if (mode_of(x) == "complex") fail("type", "for a complex matrix, use torch$linalg_cholesky()")
  if (is_recorded(x)) x <- call_op("triu", x) + t(call_op("triu", x, 1L))
  call_op("linalg_cholesky", x, upper = TRUE)
}

determinant.tffi_tensor <- function(x, logarithm = TRUE, ...) {
  refuse_arguments("determinant", ...)
  x <- as_square(x, "determinant")
  if (mode_of(x) == "complex") fail("type", "for a complex matrix, use torch$linalg_det()")
  parts <- call_op("linalg_slogdet", x)
  modulus <- if (logarithm) parts$logabsdet else exp(parts$logabsdet)
  sign <- if (isTRUE(call_op("item", parts$sign) < 0)) -1L else 1L
  structure(list(modulus = structure(modulus, logarithm = logarithm), sign = sign), class = "det")
}
