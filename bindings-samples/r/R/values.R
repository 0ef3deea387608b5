# What the methods of R's generics share: R's values as tensors, and tensors as R's values.

mode_of_dtype <- function(name) {
  if (name == "bool") return("logical")
  dtype <- dtypes[[name]]
  if (dtype$is_floating) "double" else if (dtype$is_complex) "complex" else "integer"
}

# Whole doubles count as integers, since `1` is how R spells one. Only a float can hold an NA.
mode_of <- function(x) {
  if (is_tensor(x)) return(mode_of_dtype(dtype_of(x)))
  if (is.complex(x)) return("complex")
  if (anyNA(x)) return("double")
  if (is.logical(x)) return("logical")
  is_whole <- !is.double(x) || is.object(x) || all(abs(x) <= 2^53 & x == trunc(x))
  if (is_whole) "integer" else "double"
}

rank_of <- function(x) length(if (is_tensor(x)) shape_of(x) else dim(x))

is_numbers <- function(x) is_tensor(x) || is.numeric(x) || is.logical(x) || is.complex(x)

any_tensor <- function(values) {
  for (value in values) if (is_tensor(value)) return(TRUE)
  FALSE
}

# A list of tensors and R's numbers, as tensors of one dtype. As in the operators, a floating
# tensor keeps its dtype beside R's numbers. `mode` is the least that will do.
common_tensors <- function(values, mode = "logical") {
  dtype <- common_dtype(values, mode)
  for (first in values) if (is_tensor(first)) break
  lapply(values, function(x) {
    if (!is_tensor(x)) return(as_tensor(x, dtype, device_of(first)))
    if (dtype_of(x) == dtype) x else call_op("to", x, dtype = dtype)
  })
}

common_dtype <- function(values, mode) {
  dtype <- NULL
  for (x in values) {
    if (!is_tensor(x)) next
    own <- dtype_of(x)
    dtype <- if (is.null(dtype) || own == dtype) own else call_op("promote_types", dtype, own)
  }
  dtype <- dtype_at_least(dtype, mode)
  for (x in values) {
    if (is_tensor(x)) next
    if (!is_numbers(x)) {
      fail(
        "type", "a tensor holds only numbers, and can't be combined with a ", class(x)[1L],
        ": use list() to keep both, or as.array() of the tensor"
      )
    }
    if (is.complex(x) || !dtypes[[dtype]]$is_floating) dtype <- dtype_at_least(dtype, mode_of(x))
  }
  dtype
}

dtype_at_least <- function(dtype, mode) {
  if (mode == "logical") return(dtype)
  own <- mode_of_dtype(dtype)
  if (own == "complex" || (own == "double" && mode != "complex")) return(dtype)
  if (mode == "complex") return(if (dtype == "float32") "complex64" else "complex128")
  if (mode == "double") "float64" else "int64"
}

# A tensor's numbers as R would hold them, where one dimension makes a plain vector. Anything else
# is left as it is. This refuses a tensor that autograd records.
numbers_of <- function(x) {
  if (!is_tensor(x)) x else if (rank_of(x) > 1L) as.array(x) else as.vector(x)
}

# The same for tests and printing, whose results have no gradient to lose.
detached_numbers <- function(x) if (is_tensor(x)) numbers_of(call_op("detach", x)) else x

# R's results are values, so an op that writes to one must not reach the tensor that it came from.
copied <- function(x) call_op("clone", x)

reshaped <- function(x, shape) {
  if (length(shape) == 0L) call_op("reshape", x, list()) else `dim<-`(x, shape)
}

# A copy of what lies at `positions` of a dimension. Both count from 1, under either index base.
picked <- function(x, positions, dimension = 1L) {
  offsets <- as_tensor(positions - 1L, "int64", device_of(x))
  call_zero_based("index_select", x, dimension - 1L, offsets)
}

filled_like <- function(x, value, shape = list()) {
  call_op("new_full", if (is.na(value)) promoted(x, "double") else x, shape, as.double(value))
}

without_nan <- function(x) {
  x <- flattened(x)
  if (anyNA(x)) call_op("masked_select", x, !call_op("isnan", x)) else x
}

nan_to_zero <- function(x) if (anyNA(x)) call_op("masked_fill", x, call_op("isnan", x), 0) else x

# The dot keeps an argument from matching the generic's name.
refuse_arguments <- function(.generic, ...) {
  if (...length() == 0L) return(invisible())
  name <- c(...names(), "")[1L]
  what <- if (is.na(name) || name == "") "further argument" else sprintf("argument '%s'", name)
  fail("not_implemented", .generic, "() of a tensor takes no ", what)
}

check_count <- function(value, name, least = 0L) {
  if (is_tensor(value) || !is.numeric(value) || !isTRUE(value >= least & value == trunc(value))) {
    fail("value", "'", name, "' must be one whole number, at least ", least)
  }
}
