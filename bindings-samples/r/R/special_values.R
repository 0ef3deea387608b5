# The slow paths of R's operators: for integers that may overflow, and for NaN and infinities.

any_of <- function(test, x) call_op("item", call_op("any", call_op(test, x)))

# Calls an op under index base 0, and fails if an int64 result has wrapped. A wrapped result
# differs from the one in doubles by a multiple of 2^64, which is far more than any rounding error.
call_checking_overflow <- function(op, ...) {
  result <- call_zero_based(op, ...)
  if (dtype_of(result) != "int64" || device_of(result) == "meta") return(result)
  as_doubles <- function(x) if (is_tensor(x)) call_op("to", x, dtype = "float64") else x
  estimate <- do.call(call_zero_based, c(list(op), lapply(list(...), as_doubles)))
  gaps <- call_op("abs", call_op("sub", estimate, as_doubles(result)))
  if (call_op("item", call_op("sum", gaps)) > 2^62) {
    fail("value", "integer overflow: the result doesn't fit int64, so convert with x$double()")
  }
  result
}

# Calls an operator's op on tensors that may hold NaN or infinities.
call_with_nonfinite <- function(op, x, y = NULL) {
  operands <- if (is.null(y)) list(x) else list(x, y)
  holds <- function(test) any(vapply(operands, function(operand) any_of(test, operand), NA))
  if (op %in% c("add", "sub") && startsWith(dtype_of(x), "complex")) {
    # libtorch multiplies `y` by a complex 1, which makes a NaN of an infinity.
    part <- function(name) call_op(op, call_op(name, x), call_op(name, y))
    return(call_op("complex", part("real"), part("imag")))
  }
  if (op == "floor_divide") {
    quotient <- call_op("div", x, y)
    floored <- call_op("div", x, y, rounding_mode = "floor")
    return(call_op("where", call_op("isinf", quotient), call_op("detach", quotient), floored))
  }
  result <- do.call(call_op, c(list(op), operands))
  if (dtype_of(result) == "bool") {
    if (holds("isnan")) {
      fail(
        "value", "an operand holds NA or NaN, so R's answer holds NA, which a bool tensor can't: ",
        "leave those out with is.na(), or call torch$", op, "() for PyTorch's answer"
      )
    }
  } else if (startsWith(dtype_of(result), "complex")) {
    if (holds("isinf")) {
      fail("value", "R and libtorch differ on complex infinities: call torch$", op, "()")
    }
  } else if (op == "pow") {
    is_fraction <- call_op("ne", y, call_op("floor", y))
    is_undefined <- call_op(
      "logical_or", call_op("logical_and", call_op("lt", x, 0), call_op("isinf", y)),
      call_op("logical_and", call_op("isneginf", x), is_fraction)
    )
    result <- call_op("where", is_undefined, NaN, result)
  }
  result
}
