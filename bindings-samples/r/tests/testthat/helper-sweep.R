# Runs a call on an array and on its tensor, and compares the values and the gradients.

sweep_values <- c(0.62, 0.17, 0.93, 0.41, 0.28, 0.76, 0.55, 0.09, 0.84, 0.36, 0.69, 0.21)

# A call names its tensor `x`, which is a vector and then a matrix, or `s`, a square matrix.
sweep_inputs <- list(
  x = list(sweep_values[1:6], matrix(sweep_values, 4)),
  s = list(matrix(sweep_values[1:9], 3) + diag(3) * 2)
)

# R's own values, which a call may use beside the tensor. `g` puts the elements in groups.
beside <- function(input) {
  list(
    y = `dim<-`(cos(seq_along(input)) + 1.5, dim(input)), g = rep_len(c(2, 1, 3), length(input)),
    a = matrix(c(4, 1, 0, 2, 5, 1, 0, 3, 6), 3), b = c(1, -2, 3)
  )
}

variable_of <- function(call) if ("s" %in% all.vars(call)) "s" else "x"

evaluated <- function(call, value, others, home = environment(evaluated)) {
  set.seed(1)
  others[[variable_of(call)]] <- value
  tryCatch(list(suppressWarnings(eval(call, others, home))), error = identity)
}

# On arrays, the answer comes from R's own functions, never from the package's masks.
expected_of <- function(call, input, others) evaluated(call, input, others, asNamespace("stats"))

is_error <- function(x) inherits(x, "error")

same_value <- function(got, expected, tolerance = 1e-8) {
  if (is_tensor(got)) got <- tryCatch(as.array(got$detach()), error = identity)
  if (is.list(expected)) {
    same <- function(i) same_value(unclass(got)[[i]], unclass(expected)[[i]], tolerance)
    return(is.list(got) && length(got) == length(expected) && all(vapply(seq_along(got), same, NA)))
  }
  if (!is.atomic(expected)) return(identical(typeof(got), typeof(expected)))
  matrix_dim <- function(x) if (length(dim(x)) > 1) unname(dim(x))
  # Only a float can stand for a logical NA.
  same_kind <- is.logical(got) == is.logical(expected) || anyNA(expected)
  plain <- function(x) if (is.logical(x)) as.double(x) else as.vector(x)
  is.atomic(got) && same_kind && identical(matrix_dim(got), matrix_dim(expected)) &&
    isTRUE(all.equal(plain(expected), plain(got), tolerance = tolerance))
}

# One number that depends on each finite number of a result, however deep in lists.
score <- function(result) {
  if (is.list(result)) {
    return(base::Reduce(`+`, Map(`*`, lapply(unclass(result), score), seq_along(result)), 0))
  }
  if (!is_tensor(result) && !is.numeric(result) && !is.complex(result)) return(0)
  elements <- if (is_tensor(result)) c(result) else as.vector(unclass(result))
  elements <- elements[is.finite(elements)]
  sum((Re(elements) + Im(elements) / 2) * (2 + sin(seq_along(elements))))
}

true_gradient <- function(call, input, others, step = 1e-6) {
  at <- function(i, by) score(expected_of(call, replace(input, i, input[i] + by), others)[[1]])
  vapply(seq_along(input), function(i) (at(i, step) - at(i, -step)) / (2 * step), 0)
}

gradient_outcome <- function(result, tensor, expected) {
  total <- score(result)
  if (is_tensor(total) && total$requires_grad &&
        is_error(tryCatch(total$backward(), error = identity))) {
    return("error")
  }
  got <- if (is.null(tensor$grad)) 0 else as.vector(tensor$grad)
  is_true <- isTRUE(all(abs(got - expected) <= 1e-5 * max(1, abs(expected))))
  if (is_true) "right" else "wrong gradient"
}

# "right", "error", or what is silently wrong. NA where R has no answer for the array either.
outcome <- function(call, input, recorded = FALSE, dtype = NULL, tolerance = 1e-8) {
  others <- beside(input)
  expected <- expected_of(call, input, others)
  if (is_error(expected)) return(NA_character_)
  tensor <- as_tensor(input, dtype, requires_grad = recorded)
  own <- attributes(tensor)
  got <- evaluated(call, tensor, others)
  if (!identical(attributes(tensor), own) || !same_value(tensor, input, tolerance)) {
    "changes its argument"
  } else if (is_error(got)) {
    "error"
  } else if (!same_value(got[[1]], expected[[1]], tolerance)) {
    "wrong value"
  } else if (recorded) {
    gradient_outcome(got[[1]], tensor, true_gradient(call, input, others))
  } else {
    "right"
  }
}

# A row for each call, input and state of autograd for which R has an answer.
swept <- function(calls) {
  rows <- lapply(calls, function(call) {
    inputs <- sweep_inputs[[variable_of(call)]]
    cases <- expand.grid(input = seq_along(inputs), recorded = c(FALSE, TRUE))
    cases$outcome <- unlist(Map(outcome, list(call), inputs[cases$input], cases$recorded))
    cbind(call = deparse1(call), name = all.names(call)[1], cases)
  })
  stats::na.omit(do.call(rbind, rows))
}

silent_in <- function(cases) {
  with(cases, paste0(call, ": ", outcome)[!outcome %in% c("right", "error")])
}

expect_as_array <- function(call, ...) {
  call <- substitute(call)
  for (input in list(...)) {
    found <- outcome(call, input, tolerance = 1e-12)
    testthat::expect_identical(found, "right", info = paste(deparse1(call), deparse1(input)))
  }
}

# `...` are constants of the program.
expect_program <- function(call, input, ...) {
  call <- do.call(substitute, list(substitute(call), list(...)))
  for (recorded in c(FALSE, TRUE)) {
    testthat::expect_identical(outcome(call, input, recorded), "right")
  }
}
