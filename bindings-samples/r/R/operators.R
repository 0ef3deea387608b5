# R's operators, with the answers that R's arrays would give.

promoted <- function(x, mode) .Call(C_operator_apply_unary, NULL, x, mode)

# The operators' rules are in src/operands.c, which calls these two.
refuse_shapes <- function(op, left, right) {
  fail(
    "value", "non-conformable arrays, [", toString(dim(left)), "] and [", toString(dim(right)),
    "]: for PyTorch's broadcasting, call torch$", op, "()"
  )
}

recycled <- function(value, count) {
  if (count > 0 && (length(value) == 0L || length(value) > count)) {
    fail("value", "a vector of length ", length(value), " can't be recycled to length ", count)
  }
  if (count > 0 && count %% length(value) != 0) {
    warn("longer object length is not a multiple of shorter object length")
  }
  rep(value, length.out = count)
}

# A method for each operator dispatches faster than one for the Ops group.
`+.tffi_tensor` <- function(e1, e2) {
  if (nargs() == 2L) .Call(C_operator_apply, "add", e1, e2) else promoted(e1, "integer")
}
`-.tffi_tensor` <- function(e1, e2) {
  if (nargs() == 2L) return(.Call(C_operator_apply, "sub", e1, e2))
  .Call(C_operator_apply_unary, "neg", e1, "integer")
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
`%*%.tffi_tensor` <- function(x, y) .Call(C_product_apply, x, y)
`!.tffi_tensor` <- function(x) .Call(C_operator_apply_unary, "logical_not", x, "logical")

# Beside a class with operators of its own, such as integer64, ours apply.
chooseOpsMethod.tffi_tensor <- function(x, y, mx, my, cl, reverse) TRUE
