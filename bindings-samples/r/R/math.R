# R's Math and Summary functions and their kin, with the answers that R's arrays would give.

utils::globalVariables(".Generic")

# The functions that are an op of the same name, with the least mode in which R does each.
math_modes <- list(
  abs = "integer", floor = "integer", trunc = "integer", round = "integer",
  sqrt = "double", exp = "double", expm1 = "double", lgamma = "double", digamma = "double",
  log = "double", log1p = "double", log2 = "double", log10 = "double",
  cos = "double", sin = "double", tan = "double", acos = "double", asin = "double", atan = "double",
  cosh = "double", sinh = "double", tanh = "double",
  acosh = "double", asinh = "double", atanh = "double"
)

Math.tffi_tensor <- function(x, ...) {
  if (nargs() > 1L) {
    if (.Generic == "log" && nargs() == 2L) return(log(x) / log(..1))
    fail("not_implemented", .Generic, "() of a tensor takes no other argument: see x$round()")
  }
  mode <- math_modes[[.Generic]]
  if (!is.null(mode)) return(.Call(C_operator_apply_unary, .Generic, x, mode))
  switch(.Generic,
    ceiling = .Call(C_operator_apply_unary, "ceil", x, "integer"),
    sign = call_op("where", is.na(x), x, call_op("sign", promoted(x, "integer"))),
    cumsum = call_zero_based("cumsum", flattened(x), 0L),
    cumprod = call_zero_based("cumprod", flattened(promoted(x, "double")), 0L),
    cummax = ,
    cummin = call_zero_based(.Generic, flattened(promoted(x, "integer")), 0L)$values,
    fail("not_implemented", .Generic, "() is not defined for tensors")
  )
}

is.na.tffi_tensor <- function(x) call_op("isnan", x)

without_nan <- function(x) call_op("masked_select", x, !is.na(x))

# libtorch's any() and all() of uint8 are uint8.
as_logical <- function(x) if (.Call(C_array_dtype, x) == "uint8") x != 0L else x

Summary.tffi_tensor <- function(..., na.rm = FALSE) {
  if (...length() != 1L) fail("not_implemented", .Generic, "() takes one tensor and nothing else")
  x <- if (na.rm) without_nan(..1) else ..1
  switch(.Generic,
    all = ,
    any = .Call(C_operator_apply_unary, .Generic, as_logical(x), "logical"),
    prod = .Call(C_operator_apply_unary, "prod", x, "double"),
    range = call_op("stack", list(min(x), max(x))),
    .Call(C_operator_apply_unary, .Generic, x, "integer")
  )
}

mean.tffi_tensor <- function(x, ..., na.rm = FALSE) {
  if (...length() > 0L) fail("not_implemented", "mean() averages a whole tensor: see x$mean(dim)")
  .Call(C_operator_apply_unary, "mean", if (na.rm) without_nan(x) else x, "double")
}
