# Programs as R's users write them, each run on arrays and on tensors.

cars <- as.matrix(datasets::mtcars[1:12, c("wt", "qsec", "drat")])
mileage <- datasets::mtcars$mpg[1:12]

test_that("ridge regression has the gradient of its leave-one-out error", {
  expect_program(input = 0.7, cars = cars, mileage = mileage, {
    design <- cbind(1, scale(cars))
    penalty <- x * diag(c(0, 1, 1, 1))
    hat <- design %*% solve(crossprod(design) + penalty, t(design))
    residuals <- mileage - drop(hat %*% mileage)
    mean((residuals / (1 - diag(hat)))^2)
  })
})

test_that("Newton's steps of a logistic regression are differentiable in the data", {
  expect_program(input = unname(cars), heavy = mileage < 20, {
    design <- cbind(1, scale(x))
    beta <- rep(0, ncol(design))
    for (step in 1:3) {
      p <- 1 / (1 + exp(-drop(design %*% beta)))
      curvature <- crossprod(design, design * outer(p * (1 - p), rep(1, 4))) + diag(4)
      beta <- beta + drop(solve(curvature, crossprod(design, heavy - p) - cbind(beta)))
    }
    list(beta, -sum(ifelse(heavy, log(p), log1p(-p))))
  })
})

test_that("a Gaussian process has the gradient of its likelihood", {
  expect_program(input = c(0.3, -0.2, -1), at = cars[, 1], seen = mileage / 10, {
    kernel <- function(p, q) exp(x[1] - (p - q)^2 / exp(x[2]))
    covariance <- outer(at, at, kernel) + exp(x[3]) * diag(length(at))
    root <- chol(covariance)
    c(sum(log(diag(root))), sum(solve(t(root), seen)^2), log(det(covariance)))
  })
})

test_that("a table is clipped, centred and summed by group", {
  expect_program(input = unname(cars) + sin(1:36) / 100, gears = datasets::mtcars$gear[1:12], {
    clipped <- apply(x, 2, function(column) pmin(column, quantile(column, 0.9)))
    centred <- apply(clipped, 2, function(column) (column - median(column)) / mad(column))
    means <- rowsum(sweep(centred, 2, c(1, 2, 4), "/"), gears) / as.vector(table(gears))
    ranked <- centred[order(gears, -x[, 1]), ]
    list(means, head(ranked, 3), sapply(split(x[, 2], gears), max), c(0, cumsum(diff(x[, 3]))))
  })
})
