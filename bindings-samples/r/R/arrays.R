# R's vectors, arrays and data frames as tensors, and back.

is_tensor <- function(x) inherits(x, "tffi_tensor")

shape_of <- function(x) .Call(C_array_shape, x)

dtype_of <- function(x) .Call(C_array_dtype, x)

device_of <- function(x) .Call(C_array_device, x)

# Whether autograd records what is done with `x`, so that reading its numbers would drop a gradient.
is_recorded <- function(x) is_tensor(x) && .Call(C_array_recorded, x)

# The runtime's record of a dtype. It resolves an alias such as "float", or refuses the name.
dtype_named <- function(name) {
  if (!is.character(name) || length(name) != 1L || !nzchar(name)) {
    fail("type", "dtype must be one name, such as \"float32\"")
  }
  dtype <- dtypes[[name]]
  if (is.null(dtype)) dtypes[[call_op("promote_types", name, name)]] else dtype
}

# `what` is how an error names `x`.
natural_dtype <- function(x, what) .Call(C_vector_dtype, x, what)

copy_in <- function(x, shape, dtype, what) {
  .Call(C_vector_to_tensor, x, shape, if (!is.null(dtype)) dtype_named(dtype)$code, what)
}

copy_frame_in <- function(frame, dtype) {
  labels <- sprintf("column '%s'", names(frame))
  for (i in seq_along(frame)) {
    if (!is.numeric(frame[[i]]) || length(frame[[i]]) != nrow(frame)) {
      fail("type", labels[i], " must be a numeric vector, not ", class(frame[[i]])[1L])
    }
  }
  naturals <- unlist(Map(natural_dtype, frame, labels))
  dtype <- dtype_named(dtype %||% if (all(naturals == "int64")) "int64" else "float64")$name
  if (length(frame) == 0L) return(copy_in(double(), dim(frame), dtype, "x"))
  for (i in which(naturals == "int64" & dtype == "float64")) {
    if (any(abs(frame[[i]]) > 2^53, na.rm = TRUE)) {
      fail("value", labels[i], " has integers too wide for float64")
    }
  }
  columns <- Map(copy_in, unname(frame), nrow(frame), dtype, labels)
  call_zero_based("stack", columns, 1L)
}

# Before a narrowing cast, the minimum and maximum are checked as an R vector, so that none wraps.
copy_tensor <- function(x, dtype) {
  dtype <- dtype_named(dtype)$name
  is_narrowed <- dtype != dtype_of(x) && grepl("int|bool", dtype)
  if (is_narrowed && length(x) > 0 && device_of(x) != "meta") {
    values <- call_op("detach", x)
    if (x$layout != "strided") values <- call_op("to_dense", values)
    ends <- call_op("aminmax", call_op("to", values, dtype = "float64"))
    copy_in(vapply(ends, function(end) call_op("item", end), 0), NULL, dtype, "x")
  }
  call_op("to", x, dtype = dtype, copy = TRUE)
}

as_tensor <- function(x, dtype = NULL, device = NULL, requires_grad = FALSE) {
  tensor <- if (!is.object(x)) {
    copy_in(x, NULL, dtype, "x")
  } else if (is_tensor(x)) {
    if (requires_grad && is_recorded(x)) {
      fail("usage", "a new leaf would pass no gradient back to x: give x$detach()")
    }
    copy_tensor(x, dtype %||% dtype_of(x))
  } else if (is.data.frame(x)) {
    copy_frame_in(x, dtype)
  } else {
    copy_in(x, dim(x) %||% length(x), dtype, "x")
  }
  if (!is.null(device)) tensor <- call_op("to", tensor, device = device)
  if (requires_grad) call_op("requires_grad_", call_op("detach", tensor)) else tensor
}

as_integer64 <- function(bits) {
  if (!requireNamespace("bit64", quietly = TRUE)) {
    fail("value", "integers beyond 2^53 need the package bit64, which is not installed")
  }
  structure(bits, class = "integer64")
}

as.array.tffi_tensor <- function(x, ...) .Call(C_array_from_tensor, x)

as.matrix.tffi_tensor <- function(x, ...) as.matrix(as.array(x), ...)

as.vector.tffi_tensor <- function(x, mode = "any") {
  elements <- .Call(C_array_elements, x)
  # as.vector() would strip integer64's class, and leave its bits as doubles.
  if (mode == "any") elements else match.fun(paste0("as.", mode))(elements)
}

as.double.tffi_tensor <- function(x, ...) as.double(.Call(C_array_elements, x))

as.integer.tffi_tensor <- function(x, ...) as.integer(.Call(C_array_elements, x))

as.logical.tffi_tensor <- function(x, ...) as.logical(.Call(C_array_elements, x))

as.complex.tffi_tensor <- function(x, ...) as.complex(.Call(C_array_elements, x))

dim.tffi_tensor <- shape_of

length.tffi_tensor <- function(x) .Call(C_array_length, x)

print.tffi_tensor <- function(x, ...) {
  writeLines(call_op("torchffi::format", x))
  invisible(x)
}

str.tffi_tensor <- function(object, ...) {
  shape <- toString(shape_of(object))
  cat(sprintf(" tensor %s [%s] on %s\n", dtype_of(object), shape, device_of(object)))
}
