# R's own syntax on tensors, against the same on R's arrays.

random_subscript <- function(extent) {
  count <- sample(0:3, 1)
  switch(sample(9, 1),
    substitute(),
    sample(extent, 1),
    seq(sample(extent, 1), sample(extent, 1)),
    sample(0:extent, count, replace = TRUE),
    -sample(extent + 1, count, replace = TRUE),
    runif(extent) < 0.5,
    runif(min(count, extent)) < 0.5,
    runif(count, 0, extent + 0.9),
    sample(c(-1, 1, extent + 1), 2)
  )
}

random_subscripts <- function(shape) {
  switch(sample(6, 1),
    list(random_subscript(prod(shape))),
    list(array(runif(prod(shape)) < 0.5, shape)),
    list(arrayInd(sample(prod(shape), 3, replace = TRUE), shape)),
    lapply(shape, random_subscript),
    lapply(shape, random_subscript),
    lapply(shape, random_subscript)
  )
}

sometimes_tensors <- function(values) {
  for (i in seq_along(values)) {
    if (!is.name(values[[i]]) && runif(1) < 0.3) {
      values[[i]] <- as_tensor(values[[i]])
    }
  }
  values
}

test_that("`[` selects what R selects", {
  set.seed(2)
  answered <- replicate(1500, {
    a <- random_array(random_shape())
    at <- c(random_subscripts(dim(a)), drop = runif(1) < 0.7)
    subscripts <- seq_len(length(at) - 1)
    mixed <- c(sometimes_tensors(at[subscripts]), at[-subscripts])
    agrees_with_r("[", c(list(a), at), c(list(as_tensor(a)), mixed))
  })
  expect_gt(sum(answered), 1000)
  expect_identical(dim(torch$zeros(0, 3)[, 2:3]), c(0L, 2L))
  expect_error(torch$zeros(2, 2)[c(1, NA), ], "NA", class = "torchffi_index_error")
})

test_that("`[` takes subscripts as R passes them on, and shows its result", {
  m <- matrix(1:6, 2)
  x <- as_tensor(m)
  forwarded <- function(x, i, j = 2) x[i, j]
  expect_identical(as.vector(forwarded(x)), forwarded(m))
  expect_visible(x[1, invisible(1)])
  expect_error(x[quote(stop("evaluated"))], "not call", class = "torchffi_type_error")
})

test_that("a run is a view, and positions beyond 2^31 are reached", {
  x <- torch$zeros(2, 3)
  x[2, c(2, 3)]$fill_(1)
  x[1, c(1, 3)]$fill_(5)
  expect_identical(as.array(x), rbind(0, c(0, 1, 1)))
  long <- as_tensor(matrix(1:2, 1))$expand(3e9, 2)
  expect_identical(list(length(long), dim(long)), list(6e9, c(3e9, 2)))
  expect_identical(as.vector(long[c(3e9, 3e9 + 1)]), 1:2)
  expect_identical(long[3e9, 2]$item(), 2L)
  expect_error(as.array(long), "2^31", fixed = TRUE, class = "torchffi_limit_error")
})

test_that("`[<-` writes what R writes, and other names keep the old value", {
  set.seed(3)
  for (trial in 1:600) {
    a <- random_array(random_shape())
    x <- as_tensor(a)
    at <- random_subscripts(dim(a))
    cells <- tryCatch(do.call("[", c(list(a), at)), error = function(error) NA)
    count <- sample(c(1, max(1, length(cells))), 1)
    value <- list(value = random_values(count, sample(c("logical", "integer", "double"), 1)))
    tensors <- c(list(x), sometimes_tensors(c(at, value)))
    if (anyNA(cells)) {
      expect_error(do.call("[<-", tensors), class = "torchffi_index_error")
    } else {
      agrees_with_r("[<-", c(list(a), at, value), tensors)
      expect_identical(as.array(x), a)
    }
  }
  x <- torch$zeros(2, 3)
  expect_error(x[1, ] <- 1:2, "multiple", class = "torchffi_value_error")
  expect_error(x[1, 2, 3], "3 subscripts", class = "torchffi_index_error")
  expect_error(x[rep(FALSE, 7)] <- 1, "too long", class = "torchffi_index_error")
  expect_error(x["a", ], "character", class = "torchffi_type_error")
})

test_that("`[<-` fills a block or a mask from a tensor of any shape, by columns", {
  a <- array(as.double(1:24), c(2, 3, 4))
  shapes <- list(c(2, 3), c(3, 2), c(1, 2, 3), c(2, 3, 1), 6, 2, c(1, 1))
  for (value in lapply(shapes, random_array, "double")) {
    for (at in list(list(2, 1:2, 2:4), list(1:2, 1:3, 4), list(2, -2, -3), list(a > 18))) {
      tensors <- c(list(as_tensor(a)), at, value = as_tensor(value))
      if (length(at) == 1) tensors[[2]] <- as_tensor(at[[1]])
      expect_true(agrees_with_r("[<-", c(list(a), at, list(value = value)), tensors))
    }
  }
  ids <- as_tensor(matrix(1:4, 2))
  ids[ids > 2] <- 0.5
  expect_identical(as.array(ids), matrix(c(1, 2, 0.5, 0.5), 2))
  repeated <- as_tensor(1:2)$expand(2, 2)
  repeated[1, 1] <- 5
  expect_identical(as.array(repeated), matrix(c(5L, 1L, 2L, 2L), 2))
  sparse <- torch$eye(2)$to_sparse()
  expect_error(sparse[1, 1] <- 3, class = "torchffi_error")
  expect_error(sparse[torch$eye(2) > 0] <- 3, class = "torchffi_error")
})

test_that("`[<-` crosses subscripts that are apart, and lets the last of a repeat win", {
  a <- array(as.double(1:24), c(2, 3, 4))
  apart <- list(c(2, 1, 2), substitute(), c(4, 1))
  places <- list(apart, list(2, c(3, 3), 4:2), list(substitute()), list(1:24))
  for (at in places) {
    for (value in list(0, c(-1, -2), matrix(-(1:6), 2))) {
      tensors <- c(list(as_tensor(a)), at, value = as_tensor(value))
      expect_true(agrees_with_r("[<-", c(list(a), at, list(value = value)), tensors))
    }
  }
  x <- as_tensor(a)
  for (bad in list(c(5, 5), c(2.5, 9.6), c(-2, -12), c(24, NA), "24")) {
    expect_error(dim(x) <- bad, class = "torchffi_error")
  }
})

test_that("operators recycle and promote as R does", {
  set.seed(4)
  operators <- c("+", "-", "*", "/", "^", "%%", "%/%", "==", "!=", "<", "<=", ">", ">=", "&", "|")
  answered <- replicate(1500, {
    operator <- sample(operators, 1)
    # R answers NA for a remainder by FALSE, where a tensor can only fail.
    modes <- sample(c(if (!startsWith(operator, "%")) "logical", "integer", "double"), 2, TRUE)
    a <- random_array(random_shape(2:3), modes[1])
    b <- switch(sample(4, 1),
      random_values(1, modes[2]),
      random_values(sample(length(a) + 1, 1), modes[2]),
      random_array(dim(a), modes[2]),
      random_array(random_shape(2:3), modes[2])
    )
    tensors <- list(as_tensor(a), if (is.array(b) && runif(1) < 0.7) as_tensor(b) else b)
    order <- sample(2)
    # An array of one element acts as a number beside a vector only by a rule that R deprecates.
    length(a) > 1 && agrees_with_r(operator, list(a, b)[order], tensors[order])
  })
  expect_gt(sum(answered), 900)
  a <- matrix(c(1, 2, 3, 4), 2)
  for (operator in operators) agrees_with_r(operator, list(2, a), list(2, as_tensor(a)))
})

test_that("a vector recycles whether or not it fills the first dimensions", {
  a <- array(as.double(1:24), c(2, 3, 4))
  for (count in c(2, 3, 6, 12)) {
    expect_identical(as.array(seq_len(count) - as_tensor(a)), seq_len(count) - a)
  }
  expect_identical(dim(torch$zeros(2, 0) + 1:2), c(2L, 0L))
})

test_that("operators never broadcast, and keep a floating dtype", {
  x <- torch$ones(3, 3)
  expect_error(x + torch$ones(3), "torch$add", fixed = TRUE)
  expect_error(as_tensor(1, "uint8") + 256, "beside a tensor .* uint8")
  expect_warning(x + 1:2, "not a multiple")
  results <- list(x + c(0.5, 1, 2), 2^x, x / as_tensor(2)$sum(), -x, x %*% diag(3), x - TRUE)
  expect_identical(unique(vapply(results, function(x) x$dtype, "")), "float32")
})

test_that("an integer with no dimensions is not wrapped into a narrower dtype", {
  bytes <- as_tensor(c(1, 250), "uint8")
  total <- sum(as_tensor(c(400L, 600L)))
  expect_identical(as.vector(bytes < total), c(TRUE, TRUE))
  expect_identical(as.vector(total - bytes), c(999L, 750L))
  bytes[1] <- total
  expect_identical(as.vector(bytes), c(1000L, 250L))
})

test_that("a wider number scales a float16 without being rounded to it first", {
  scaled <- as_tensor(2^-10, "float16") * sum(as_tensor(2^20))
  expect_identical(list(scaled$dtype, scaled$item()), list("float16", 2^10))
})

test_that("a number beside a matrix of one element gives a matrix", {
  expect_identical(as.array(as_tensor(2) + matrix(1)), 2 + matrix(1))
  expect_identical(as.array(matrix(1) - sum(as_tensor(2))), matrix(1) - 2)
})

test_that("%*% shapes vectors as R does", {
  set.seed(5)
  operand <- function() drop(random_array(random_shape(1:2, 1:3)))
  answered <- replicate(300, {
    arrays <- lapply(list(operand(), operand()), function(x) if (is.matrix(x)) x else c(x))
    tensors <- arrays
    for (i in sample(2, sample(2, 1))) tensors[[i]] <- as_tensor(arrays[[i]])
    agrees_with_r("%*%", arrays, tensors)
  })
  expect_gt(sum(answered), 100)
  expect_error(torch$ones(2, 2, 2) %*% 1:2, "matmul", class = "torchffi_value_error")
})

test_that("base functions give R's answers", {
  set.seed(6)
  functions <- c(
    "-", "+", "!", "abs", "sign", "floor", "ceiling", "trunc", "round", "sqrt", "exp", "log",
    "tanh", "cumsum", "cumprod", "cummax", "sum", "prod", "min", "max", "range",
    "mean", "t", "aperm"
  )
  for (mode in c("logical", "integer", "double")) {
    a <- random_array(c(2, 3), mode)
    for (fun in functions) expect_true(agrees_with_r(fun, list(a), list(as_tensor(a))))
    expect_true(agrees_with_r("dim<-", list(a, c(3, 1, 2)), list(as_tensor(a), c(3, 1, 2))))
  }
  expect_identical(as.vector(sign(as_tensor(c(-2, NaN)))), c(-1, NaN))
  bytes <- as_tensor(as.raw(c(0, 2)))
  expect_identical(list(any(bytes), all(bytes)), list(TRUE, FALSE))
  expect_match(all.equal(as_tensor(1), as_tensor(2)), "difference")
  expect_equal(log(as_tensor(8), 2)$item(), 3)
  expect_identical(sum(as_tensor(c(1, NA, 2)), na.rm = TRUE)$item(), 3)
  expect_error(mean(as_tensor(1), 1), "x$mean", fixed = TRUE)
})

test_that("gradients flow through `[` and `[<-`", {
  x <- as_tensor(matrix(1, 2, 2), requires_grad = TRUE)
  y <- x
  y[1, 1] <- 3 * x[2, 2]
  sum(y[-2])$backward()
  expect_identical(as.array(x$grad), matrix(c(0, 0, 1, 4), 2))
  x <- as_tensor(c(1, 5, 7), requires_grad = TRUE)
  y <- x
  y[x > 2] <- 3 * x[1]
  sum(y)$backward()
  expect_identical(as.vector(x$grad), c(7, 0, 0))
  for (at in list(c(1, 3), c(1, 3, 3))) {
    x$grad <- NULL
    y <- x
    y[at] <- x[2]
    sum(y)$backward()
    expect_identical(as.vector(x$grad), c(0, 3, 0))
  }
})
