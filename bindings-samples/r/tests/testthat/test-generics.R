# The edges of R's generics on tensors: missing and extreme values, dtypes, shapes and refusals.

test_that("unusual inputs give the array's answer or an error", {
  inputs <- list(
    c(0.3, NaN, 0.1, 0.9, NA, 0.3), c(0.3, Inf, -Inf, 0, -2, 2.5), double(), 0.4, matrix(0.4),
    matrix(c(sweep_values[1:10], NA, Inf), 4), matrix(0, 0, 3), matrix(c(0.3, 0.1, 0.8), 1),
    c(3L, -1L, 0L, 3L, 7L, 2L), matrix(c(3L, -1L, 0L, 3L, 7L, 2L, 1L, 1L, 5L), 3),
    matrix(c(TRUE, FALSE, TRUE, TRUE, FALSE, FALSE), 2), array(sweep_values, c(2, 3, 2))
  )
  # A tensor of one dimension has a dim(). The rest differ in the mode or the shape of an answer
  # that is logical or empty.
  others <- c("dim", "nrow", "ncol", "ifelse", "seq", "rep.int", "match")
  calls <- c(sweep_calls, later_calls, argument_calls)
  calls <- Filter(function(call) !all.names(call)[1] %in% others, calls)
  wrong <- lapply(calls, function(call) {
    found <- vapply(inputs, outcome, "", call = call)
    sprintf("%s on input %d", deparse1(call), which(!found %in% c("right", "error", NA)))
  })
  expect_identical(unlist(wrong), character())
})

test_that("missing values follow na.rm and na.last", {
  holes <- list(c(0.3, NA, 0.1, Inf, 0.9, 0.3), matrix(c(1, NA, 3, 4, 7, 5), 3), c(NA_real_, NA))
  calls <- alist(
    sum(x), sum(x, na.rm = TRUE), range(x, finite = TRUE), max(x, na.rm = TRUE), median(x),
    median(x, TRUE), mean(x, 0.3), mean(x, 0.3, TRUE), quantile(x, c(0.4, NA, 1), TRUE), sort(x),
    sort(x, TRUE, FALSE), order(x), unique(x), weighted.mean(x, g - 1, na.rm = TRUE), na.omit(x),
    pmax(x, 0.2), pmin(0.2, x, na.rm = TRUE),
    is.nan(x), is.na(x), anyNA(x), all(x), any(x * 0), cummax(x), ifelse(is.na(x), 0, x),
    ifelse(c(TRUE, NA), x, 0)
  )
  for (call in calls) do.call(expect_as_array, c(call, holes))
  expect_as_array(scale(x), holes[[2]])
  expect_as_array(rowsum(x, c(1, 1, 2), na.rm = TRUE), holes[[2]])
  expect_error(quantile(as_tensor(holes[[1]])), "na.rm", class = "torchffi_value_error")
  expect_error(na.fail(as_tensor(holes[[1]])), class = "torchffi_value_error")
})

test_that("a missing value that is left out spoils no gradient", {
  calls <- alist(
    scale(cbind(c(x, NA))), weighted.mean(c(x, NA), c(x, 1), na.rm = TRUE), summary(c(x, NA)),
    mean(c(NA, x), na.rm = TRUE), quantile(c(x, Inf), c(0.3, 5 / 6))
  )
  for (call in calls) {
    expect_identical(outcome(call, sweep_values[1:6], TRUE), "right", info = deparse1(call))
  }
})

test_that("rounding gives R's digits", {
  set.seed(1)
  numbers <- c(seq(-2, 2, 0.005), rnorm(300) * 10^runif(300, -20, 20), 0, Inf, NaN, 1e300, 150, 250)
  x <- as_tensor(numbers)
  for (digits in c(-3:4, 10, 15, 400)) {
    expect_equal(as.vector(round(x, digits)), round(numbers, digits), tolerance = 1e-15)
    expect_equal(as.vector(signif(x, digits)), signif(numbers, digits), tolerance = 1e-15)
  }
  expect_identical(as.vector(round(x[1:801], 2)), round(numbers[1:801], 2))
  expect_identical(as.vector(round(as_tensor(c(15L, 25L, 255L), "uint8"), -1)), c(20L, 20L, 260L))
})

test_that("special functions are exact where R's are, and have R's poles", {
  halves <- c(seq(-4, 4, 0.5), 1e18)
  for (f in c(sinpi, cospi, tanpi)) {
    expect_identical(as.vector(f(as_tensor(halves))), suppressWarnings(f(halves)))
  }
  expect_identical(as.vector(factorial(as_tensor(0:171))), suppressWarnings(factorial(0:171)))
  expect_as_array(gamma(x), halves)
  expect_as_array(digamma(x), halves[-18])
  expect_equal(as.vector(trigamma(as_tensor(halves))), trigamma(halves))
  expect_identical(outcome(quote(gamma(round(x) + x - x[1] + 3)), c(0.2, 0.2), TRUE), "right")
})

test_that("each type of quantile is R's", {
  set.seed(2)
  probs <- c(0:20 / 20, 1 / 3)
  for (type in 1:9) {
    for (count in c(1, 2, 5, 12, 20)) {
      numbers <- c(sample(6, count - 1, TRUE), sample(c(0.5, Inf), 1))
      got <- quantile(as_tensor(numbers), probs, type = type)
      expect_equal(as.vector(got), quantile(numbers, probs, type = type, names = FALSE))
    }
  }
})

test_that("products and bindings shape vectors as R does", {
  shapes <- list(1, 2, 3, c(1, 1), c(1, 2), c(2, 1), c(2, 2), c(3, 2), c(2, 3), c(1, 3))
  arrays <- lapply(shapes, function(shape) {
    `dim<-`(sweep_values[seq_len(prod(shape))], if (length(shape) > 1) shape)
  })
  for (name in c("cbind", "rbind", if (getRversion() >= "4.4") c("crossprod", "tcrossprod"))) {
    agreed <- mapply(left = rep(arrays, 10), right = rep(arrays, each = 10), function(left, right) {
      attempt <- function(x, y) tryCatch(suppressWarnings(match.fun(name)(x, y)), error = \(e) NULL)
      expected <- attempt(left, right)
      got <- list(attempt(as_tensor(left), right), attempt(left, as_tensor(right)))
      same_value(got, list(expected, expected))
    })
    expect_identical(which(!agreed), integer(), info = name)
  }
  expect_warning(cbind(as_tensor(1:3), 1:2), class = "torchffi_warning")
})

test_that("a floating tensor keeps its dtype, and integers never wrap", {
  x <- as_tensor(matrix(c(2, 0.5, 0.5, 1), 2), "float32")
  results <- list(
    c(1, x), cbind(x, 0.5), solve(x, c(1, 2)), scale(x), quantile(x), round(x, 1), gamma(x),
    weighted.mean(x, 1:4), outer(x, 1:2), ifelse(x > 1, x, 0), diffinv(x), sinpi(x), median(x)
  )
  expect_identical(unique(vapply(results, function(x) x$dtype, "")), "float32")
  calls <- alist(
    diff(x), c(x, 300, -1), cbind(x, -1), sum(x, x), cumsum(x), median(x[-2]), crossprod(x, x),
    rowsum(x, c(1, 1, 1)), outer(x, x, "+"), quantile(x), ifelse(x > 20, x, -1), append(x, 256)
  )
  for (call in calls) {
    found <- outcome(call, c(200L, 10L, 250L), dtype = "uint8")
    expect_identical(found, "right", info = deparse1(call))
  }
  huge <- as_tensor(c(2^62, 2^62, -2^62), "int64")
  for (call in alist(sum(huge[1:2]), cumsum(huge), diff(-huge), rowsum(huge, c(1, 1, 2)))) {
    expect_error(eval(call), "overflow", class = "torchffi_error")
  }
  skip_if_not_installed("bit64")
  expect_identical(order(huge + c(1L, 0L, 0L)), 3:1)
})

test_that("tests give logicals that `if` can read", {
  x <- as_tensor(c(1, NA), requires_grad = TRUE)
  expect_identical(list(anyNA(x), is.finite(x[1]), is.na(x)), list(TRUE, TRUE, c(FALSE, TRUE)))
  expect_identical(list(all(as_tensor(c(1, 2)) > 0), any(x[1] > 1)), list(TRUE, FALSE))
  expect_true(all.equal(x, c(1, NA)))
})

test_that("a Gaussian likelihood has its analytic gradient", {
  sigma <- matrix(c(2, 0.5, 0.5, 1), 2)
  z <- c(1, 2)
  inverse <- solve(sigma)
  expected <- (inverse - inverse %*% z %*% t(z) %*% inverse) / 2
  s <- as_tensor(sigma, requires_grad = TRUE)
  (0.5 * (determinant(s)$modulus + sum(t(z) %*% solve(s) %*% z)))$backward()
  expect_equal(as.array(s$grad), expected)
  s$grad <- NULL
  root <- chol((s + t(s)) / 2)
  (sum(log(diag(root))) + 0.5 * sum(solve(t(root), z)^2))$backward()
  expect_equal(as.array(s$grad), expected)
})

test_that("solve() refuses what R finds singular", {
  nearly <- matrix(1:9 / 10, 3)
  for (a in list(nearly, matrix(0, 3, 3), diag(c(1, 1, 1e-17)))) {
    expect_error(solve(a, 1:3), "singular")
    expect_error(solve(as_tensor(a)), "singular", class = "torchffi_linalg_error")
    expect_error(solve(as_tensor(a), 1:3), "singular", class = "torchffi_linalg_error")
  }
  expect_as_array(solve(s, b, tol = 0), diag(c(1, 1, 1e-17)))
  expect_as_array(solve(s, b * 1i), diag(c(1, 1, 1e-14)))
})

test_that("an argument that a method can't honour is refused", {
  x <- as_tensor(diag(2))
  calls <- alist(
    chol(x, pivot = TRUE), sort(x, index.return = TRUE), median(x, dim = 1), mean(x, dim = 1),
    rep(x, time = 2, dim = 1), diff(x, lag = 0), head(x, 1:3), solve(x, 1:3), c(x, "a"),
    round(x, 1:2), scale(x, 1:3), cbind(x, diag(3)), `colnames<-`(x, c("a", "b"))
  )
  for (call in calls) expect_error(eval(call), class = "torchffi_error", info = deparse1(call))
})

test_that("a result is a copy", {
  calls <- alist(
    c(x), cbind(x), rep(x, 1), rep_len(x, 3), head(x, 9), tail(x, 1), rev(x), sort(x), unique(x),
    as.list(x)[[1]], split(x, 1)[[1]], na.omit(x), drop(x), Re(x), Conj(x), round(x, 20), max(x),
    scale(x, FALSE, FALSE), median(x), append(x, NULL), unlist(list(x)), subset(x, TRUE), range(x)
  )
  for (call in calls) {
    x <- as_tensor(c(1, 2, 3))
    eval(call)$zero_()
    expect_identical(as.vector(x), c(1, 2, 3), info = deparse1(call))
  }
})

test_that("plots read a recorded tensor, and tests of hypotheses name their data", {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  weights <- as_tensor(sweep_values, requires_grad = TRUE)
  expect_identical(hist(weights)[c("counts", "xname")], list(
    counts = hist(sweep_values)$counts, xname = "weights"
  ))
  plot(weights * 100, panel.first = graphics::grid())
  expect_gt(graphics::par("usr")[4], 93)
  expect_error(t.test(weights), "detach")
  expect_identical(t.test(weights$detach(), mu = 1)$data.name, "weights$detach()")
})

test_that("inverse functions of complex numbers take R's branches, on the cuts too", {
  parts <- c(-2, -0.5, -0, 0, 0.5, 2)
  z <- complex(real = rep(parts, 6), imaginary = rep(parts, each = 6))
  for (inverse in list(acos, acosh, asin, asinh, atan, atanh)) {
    expect_equal(as.vector(inverse(as_tensor(z))), inverse(z))
    expect_equal(vapply(z, function(one) inverse(as_tensor(one))$item(), 0i), inverse(z))
  }
  expect_program(acosh(x - 2i), sweep_values)
  expect_program(asin(x * 1i), sweep_values)
})

test_that("a new tensor refuses items that autograd records", {
  w <- as_tensor(c(1, 2), requires_grad = TRUE)
  expect_error(torch$tensor(list(w[1], w[2])), "gradient", class = "torchffi_value_error")
})
