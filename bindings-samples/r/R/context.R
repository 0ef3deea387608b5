# Blocks of code under another index base, gradient mode or scope, and custom gradients.

# The settings of torchffi.h.
settings <- c(index_base = 0L, grad = 2L, inference = 3L, autocast_cpu = 4L, autocast_cuda = 5L)

# Unwraps the result of withVisible(), which is needed since .Call() makes any value visible.
as_returned <- function(outcome) if (outcome$visible) outcome$value else invisible(outcome$value)

with_setting <- function(name, value, code) {
  as_returned(.Call(C_context_with_setting, settings[[name]], value, function() withVisible(code)))
}

with_index_base <- function(base, code) {
  if (!is.numeric(base) || !isTRUE(base %in% 0:1)) fail("value", "base must be 0 or 1")
  with_setting("index_base", base, code)
}

with_no_grad <- function(code) with_setting("grad", 0L, code)

with_enable_grad <- function(code) with_setting("grad", 1L, code)

with_inference_mode <- function(code) with_setting("inference", 1L, code)

with_autocast <- function(code, dtype, device = c("cpu", "cuda")) {
  device <- match.arg(device)
  value <- if (!missing(dtype) && is.null(dtype)) {
    -1L
  } else {
    dtypes[[call_op("torchffi::autocast_dtype", device, if (!missing(dtype)) dtype)]]$code
  }
  with_setting(paste0("autocast_", device), value, code)
}

with_scope <- function(code) as_returned(.Call(C_context_with_scope, function() withVisible(code)))

escape_scope <- function(x) {
  .Call(C_context_escape_scope, x)
  x
}

autograd_function <- function(forward, backward, name = "CustomFunction") {
  forward <- match.fun(forward)
  backward <- match.fun(backward)
  function(...) call_op("autograd::apply", forward, backward, unname(list(...)), name)
}
