# R's operators, with the answers that R's arrays would give.

beside <- "a value beside a tensor"

# The mode that R values need. Whole doubles count as integers, since `1` is how R spells one.
needed_mode <- function(value) {
  if (is_tensor(value)) return(mode_of(dtype_of(value)))
  mode <- mode_of(natural_dtype(value, beside))
  whole <- mode == "double" && isTRUE(all(value == trunc(value) & abs(value) <= 2^53))
  if (whole) "integer" else mode
}

dtype_at_least <- function(dtype, mode) .Call(C_mode_dtype_at_least, dtypes[[dtype]]$code, mode)

holding_dtype <- function(x, value) dtype_at_least(dtype_of(x), needed_mode(value))

promoted <- function(x, mode) .Call(C_mode_promote, x, mode)

# Tensors are arrays, but one with a single element and at most one dimension is a number.
is_array_shape <- function(shape) length(shape) > 1L || prod(shape) != 1

common_shape <- function(name, left, right) {
  first <- dim(left)
  second <- dim(right)
  if (is_array_shape(first)) {
    if (is_array_shape(second) && (length(first) != length(second) || any(first != second))) {
      fail(
        "value", "non-conformable arrays, [", toString(first), "] and [", toString(second),
        "]: for PyTorch's broadcasting, call torch$", name, "()"
      )
    }
    return(first)
  }
  if (is_array_shape(second)) return(second)
  counts <- c(length(left), length(right))
  if (any(counts != 1)) counts[counts != 1] else rep(1L, max(length(first), length(second)))
}

recycled <- function(value, shape, dtype) {
  count <- prod(shape)
  if (length(value) == 1L) return(copy_in(value, integer(), dtype, beside))
  if (count > 0 && (length(value) == 0L || length(value) > count)) {
    fail("value", "a vector of length ", length(value), " can't be recycled to length ", count)
  }
  if (count > 0 && count %% length(value) != 0) {
    warn("longer object length is not a multiple of shorter object length")
  }
  copy_in(rep(value, length.out = count), shape, dtype, beside)
}

# The dtype in which R would do an op of this mode or higher, where an operand is a tensor.
common_dtype <- function(mode, left, right) {
  dtype <- if (!is_tensor(right)) {
    holding_dtype(left, right)
  } else if (!is_tensor(left)) {
    holding_dtype(right, left)
  } else if (needed_mode(left) == "integer" && needed_mode(right) == "integer") {
    call_op("promote_types", dtype_of(left), dtype_of(right))
  } else {
    call_op("result_type", left, right)
  }
  dtype_at_least(dtype, mode)
}

common_device <- function(left, right) device_of(if (is_tensor(left)) left else right)

# The operators' general case. src/operators.c takes the common ones, and has each one's mode.
operate <- function(name, mode, left, right) {
  dtype <- common_dtype(mode, left, right)
  shape <- common_shape(name, left, right)
  device <- common_device(left, right)
  conformed <- function(x) {
    if (is_tensor(x)) cast(x, dtype) else move(recycled(x, shape, dtype), device)
  }
  call_op(name, conformed(left), conformed(right))
}

# A method for each operator dispatches faster than one for the Ops group.
`+.tffi_tensor` <- function(e1, e2) {
  if (nargs() == 1L) promoted(e1, "integer") else .Call(C_operator_apply, "add", e1, e2)
}

`-.tffi_tensor` <- function(e1, e2) {
  if (nargs() == 1L) return(.Call(C_operator_apply_unary, "neg", e1, "integer"))
  .Call(C_operator_apply, "sub", e1, e2)
}

`*.tffi_tensor` <- function(e1, e2) .Call(C_operator_apply, "mul", e1, e2)
`/.tffi_tensor` <- function(e1, e2) .Call(C_operator_apply, "div", e1, e2)
`^.tffi_tensor` <- function(e1, e2) .Call(C_operator_apply, "pow", e1, e2)
`%%.tffi_tensor` <- function(e1, e2) .Call(C_operator_apply, "remainder", e1, e2)
`%/%.tffi_tensor` <- function(e1, e2) .Call(C_operator_apply, "floor_divide", e1, e2)
`==.tffi_tensor` <- function(e1, e2) .Call(C_operator_apply, "eq", e1, e2)
`!=.tffi_tensor` <- function(e1, e2) .Call(C_operator_apply, "ne", e1, e2)
`<.tffi_tensor` <- function(e1, e2) .Call(C_operator_apply, "lt", e1, e2)
`<=.tffi_tensor` <- function(e1, e2) .Call(C_operator_apply, "le", e1, e2)
`>.tffi_tensor` <- function(e1, e2) .Call(C_operator_apply, "gt", e1, e2)
`>=.tffi_tensor` <- function(e1, e2) .Call(C_operator_apply, "ge", e1, e2)
`&.tffi_tensor` <- function(e1, e2) .Call(C_operator_apply, "logical_and", e1, e2)
`|.tffi_tensor` <- function(e1, e2) .Call(C_operator_apply, "logical_or", e1, e2)
`!.tffi_tensor` <- function(x) .Call(C_operator_apply_unary, "logical_not", x, "logical")

# Beside a class with operators of its own, such as integer64, ours apply.
chooseOpsMethod.tffi_tensor <- function(x, y, mx, my, cl, reverse) TRUE

# A vector is a row on the left and a column on the right, unless only the other way conforms.
`%*%.tffi_tensor` <- function(x, y) {
  if (.Call(C_operator_are_like_matrices, x, y)) return(.Call(C_call_function, "mm", list(x, y)))
  dtype <- common_dtype("double", x, y)
  device <- common_device(x, y)
  x <- if (is_tensor(x)) cast(x, dtype) else as_tensor(x, dtype, device)
  y <- if (is_tensor(y)) cast(y, dtype) else as_tensor(y, dtype, device)
  if (max(length(dim(x)), length(dim(y))) > 2L) {
    fail("value", "%*% takes vectors and matrices: for batches, call torch$matmul()")
  }
  if (length(dim(x)) < 2L) x <- if (length(dim(y)) == 2L && nrow(y) == 1L) t(t(x)) else t(x)
  if (length(dim(y)) < 2L) y <- if (ncol(x) == 1L) t(y) else t(t(y))
  call_op("mm", x, y)
}
