# R's operators and its Math and Summary functions, with the answers that R's arrays would give.

utils::globalVariables(".Generic")

modes <- c("logical", "integer", "double", "complex")

# The mode that R values need. Whole doubles count as integers, since `1` is how R spells one.
needed_mode <- function(value) {
  if (is_tensor(value)) return(mode_of(dtype_of(value)))
  mode <- mode_of(natural_dtype(value, "a value beside a tensor"))
  whole <- mode == "double" && isTRUE(all(value == trunc(value) & abs(value) <= 2^53))
  if (whole) "integer" else mode
}

# The tensor's own dtype if it is of the mode, or a higher one; else R's dtype for that mode.
dtype_at_least <- function(dtype, mode) {
  if (match(mode_of(dtype), modes) >= match(mode, modes)) return(dtype)
  if (mode == "complex" && dtype == "float32") return("complex64")
  switch(mode, integer = "int64", double = "float64", complex = "complex128")
}

holding_dtype <- function(x, value) dtype_at_least(dtype_of(x), needed_mode(value))

promoted <- function(x, mode) cast(x, dtype_at_least(dtype_of(x), mode))

# Tensors are arrays, but one with a single element and at most one dimension is a number.
common_shape <- function(name, operands) {
  shapes <- Filter(Negate(is.null), lapply(operands, dim))
  arrays <- Filter(function(shape) length(shape) > 1L || prod(shape) != 1, shapes)
  if (length(arrays) == 2L && !identical(unname(arrays[[1L]]), unname(arrays[[2L]]))) {
    fail(
      "value", "non-conformable arrays, [", toString(arrays[[1L]]), "] and [",
      toString(arrays[[2L]]), "]: for PyTorch's broadcasting, call torch$", name, "()"
    )
  }
  if (length(arrays) > 0L) return(arrays[[1L]])
  counts <- vapply(operands, length, 0)
  if (any(counts != 1)) counts[counts != 1] else rep(1L, max(lengths(shapes)))
}

recycled <- function(value, shape, dtype) {
  count <- prod(shape)
  if (length(value) == 1L) return(copy_in(value, integer(), dtype))
  if (count > 0 && (length(value) == 0L || length(value) > count)) {
    fail("value", "a vector of length ", length(value), " can't be recycled to length ", count)
  }
  if (count > 0 && count %% length(value) != 0) {
    warn("longer object length is not a multiple of shorter object length")
  }
  copy_in(rep(value, length.out = count), shape, dtype)
}

# The least mode in which R does each op. Comparisons and logic take any.
arithmetic_modes <- c(
  add = "integer", sub = "integer", mul = "integer", remainder = "integer",
  floor_divide = "integer", div = "double", pow = "double", matmul = "double"
)

# The dtype in which R would do an op, where at least one operand is a tensor.
common_dtype <- function(name, operands) {
  tensors <- vapply(operands, is_tensor, NA)
  dtype <- if (all(tensors)) {
    call_op("result_type", operands[[1L]], operands[[2L]])
  } else {
    holding_dtype(operands[tensors][[1L]], operands[!tensors][[1L]])
  }
  if (name %in% names(arithmetic_modes)) dtype_at_least(dtype, arithmetic_modes[[name]]) else dtype
}

# The operators' general case. src/operators.c takes the common ones.
operate <- function(name, operands) {
  if (identical(operands[[2L]], no_operand)) {
    operand <- promoted(operands[[1L]], "integer")
    return(if (name == "sub") call_op("neg", operand) else operand)
  }
  dtype <- common_dtype(name, operands)
  shape <- common_shape(name, operands)
  device <- device_of(Find(is_tensor, operands))
  operands <- lapply(operands, function(operand) {
    if (is_tensor(operand)) cast(operand, dtype) else move(recycled(operand, shape, dtype), device)
  })
  call_op(name, operands[[1L]], operands[[2L]])
}

no_operand <- new.env(parent = emptyenv())

# A method for each operator dispatches faster than one for the Ops group.
operator <- function(name) {
  force(name)
  function(e1, e2 = no_operand) .Call(C_operator_apply, name, e1, e2)
}

`+.tffi_tensor` <- operator("add")
`-.tffi_tensor` <- operator("sub")
`*.tffi_tensor` <- operator("mul")
`/.tffi_tensor` <- operator("div")
`^.tffi_tensor` <- operator("pow")
`%%.tffi_tensor` <- operator("remainder")
`%/%.tffi_tensor` <- operator("floor_divide")
`==.tffi_tensor` <- operator("eq")
`!=.tffi_tensor` <- operator("ne")
`<.tffi_tensor` <- operator("lt")
`<=.tffi_tensor` <- operator("le")
`>.tffi_tensor` <- operator("gt")
`>=.tffi_tensor` <- operator("ge")
`&.tffi_tensor` <- function(e1, e2) operate("logical_and", list(e1, e2))
`|.tffi_tensor` <- function(e1, e2) operate("logical_or", list(e1, e2))
`!.tffi_tensor` <- function(x) call_op("logical_not", x)

# Beside a class with operators of its own, such as integer64, ours apply.
chooseOpsMethod.tffi_tensor <- function(x, y, mx, my, cl, reverse) TRUE

# A vector is a row on the left and a column on the right, unless only the other way conforms.
`%*%.tffi_tensor` <- function(x, y) {
  operands <- list(x, y)
  dtype <- common_dtype("matmul", operands)
  device <- device_of(Find(is_tensor, operands))
  x <- if (is_tensor(x)) cast(x, dtype) else as_tensor(x, dtype, device)
  y <- if (is_tensor(y)) cast(y, dtype) else as_tensor(y, dtype, device)
  if (max(length(dim(x)), length(dim(y))) > 2L) {
    fail("value", "%*% takes vectors and matrices: for batches, call torch$matmul()")
  }
  if (length(dim(x)) < 2L) x <- if (length(dim(y)) == 2L && nrow(y) == 1L) t(t(x)) else t(x)
  if (length(dim(y)) < 2L) y <- if (ncol(x) == 1L) t(y) else t(t(y))
  call_op("mm", x, y)
}

exact_math <- c(abs = "abs", floor = "floor", ceiling = "ceil", trunc = "trunc", round = "round")

real_math <- c(
  "sqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "cos", "sin", "tan", "acos", "asin",
  "atan", "cosh", "sinh", "tanh", "acosh", "asinh", "atanh", "lgamma", "digamma"
)

Math.tffi_tensor <- function(x, ...) {
  if (.Generic == "log" && ...length() == 1L) return(log(x) / log(..1))
  if (...length() > 0L) {
    fail("not_implemented", .Generic, "() of a tensor takes no other argument: see x$round()")
  }
  if (.Generic %in% real_math) return(call_op(.Generic, promoted(x, "double")))
  if (.Generic %in% names(exact_math)) {
    return(call_op(exact_math[[.Generic]], promoted(x, "integer")))
  }
  switch(.Generic,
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

Summary.tffi_tensor <- function(..., na.rm = FALSE) {
  if (...length() != 1L) fail("not_implemented", .Generic, "() takes one tensor and nothing else")
  x <- if (na.rm) without_nan(..1) else ..1
  switch(.Generic,
    all = ,
    any = call_op(.Generic, cast(x, "bool")),
    prod = call_op("prod", promoted(x, "double")),
    range = call_op("stack", list(min(x), max(x))),
    call_op(.Generic, promoted(x, "integer"))
  )
}

mean.tffi_tensor <- function(x, ..., na.rm = FALSE) {
  if (...length() > 0L) fail("not_implemented", "mean() averages a whole tensor: see x$mean(dim)")
  call_op("mean", promoted(if (na.rm) without_nan(x) else x, "double"))
}
