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

# A lone flat subscript of a matrix can't be a tensor.
mixed_subscripts <- function(at, a) {
  is_flat <- length(at) == 1 && sum(dim(a) > 1) > 1 && !is.array(at[[1]])
  if (is_flat) at else sometimes_tensors(at)
}

test_that("`[` selects what R selects", {
  set.seed(2)
  answered <- replicate(1500, {
    a <- random_array(random_shape())
    at <- c(random_subscripts(dim(a)), drop = runif(1) < 0.7)
    subscripts <- seq_len(length(at) - 1)
    mixed <- c(mixed_subscripts(at[subscripts], a), at[-subscripts])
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

test_that("`[` and `dim<-` give copies, whatever they select", {
  x <- torch$zeros(2, 3)
  v <- torch$zeros(3)
  parts <- list(x[2, 2:3], x[1, c(1, 3)], x[, ], x[], x[1:6], x[1, 1], x[[2]], v[1:3], v[], v[2])
  for (part in c(parts, list(`dim<-`(v, c(3, 1)), `dim<-`(v, NULL)))) part$fill_(1)
  expect_identical(c(as.vector(x), as.vector(v)), numeric(9))
})

test_that("a tensor of positions is refused where ops and `[` count differently", {
  x <- as_tensor(matrix(c(1, 9, 3, 4, 5, 6), 2))
  expect_error(x[x$argmax()], "take.*as.vector", class = "torchffi_index_error")
  expect_error(x[x$argmax()] <- 0, "put_.*as.vector", class = "torchffi_index_error")
  expect_error(x[x$flatten() > 4], "flatten.*as.vector", class = "torchffi_index_error")
  expect_identical(x$take(x$argmax())$item(), 9)
  expect_identical(as.vector(x[(x > 5)$nonzero()]), c(9, 6))
  v <- as_tensor(c(10, 40, 50))
  expect_error(with_index_base(0, v[v$argmax()]), "index_select", class = "torchffi_index_error")
  expect_error(with_index_base(0, x[, v$argmax()] <- 0), "base 0", class = "torchffi_index_error")
  expect_identical(as.vector(with_index_base(0, v[v > 10])), c(40, 50))
})

test_that("`[` reads sparse tensors", {
  m <- rbind(c(1, 0, 2), c(0, 0, 3), c(4, 5, 0))
  for (x in list(as_tensor(m)$to_sparse(), suppressWarnings(as_tensor(m)$to_sparse_csr()))) {
    for (at in list(list(1:2, 1:3), list(3, -1), list(c(3, 1), 2:3), list(2, 3), list(c(3, 7)))) {
      expect_true(same_array(do.call("[", c(list(x), at))$to_dense(), do.call("[", c(list(m), at))))
    }
  }
})

test_that("`[[` reads and writes one element", {
  m <- matrix(1:6, 2)
  x <- as_tensor(m)
  expect_identical(list(x[[3]]$item(), x[[2, 3]]$item(), x[[3]]$ndim), list(m[[3]], m[[2, 3]], 0L))
  x[[1, 2]] <- 0L
  m[[1, 2]] <- 0L
  expect_identical(as.array(x), m)
  for (at in list(1:2, 7, 0, -1)) expect_error(x[[at]], class = "torchffi_index_error")
  expect_error(x[[1]] <- 1:2, class = "torchffi_value_error")
})

test_that("assigning into a parameter writes in place under no-grad, and is an error otherwise", {
  w <- as_tensor(matrix(1, 2, 2), requires_grad = TRUE)
  optimizer <- torch$optim$sgd(list(w), lr = 0.5)
  expect_error(w[1] <- 0, "with_no_grad", class = "torchffi_usage_error")
  expect_error(w[w > 0] <- 0, "with_no_grad", class = "torchffi_usage_error")
  with_no_grad({
    w[1] <- 0
    w[, 2] <- c(2, 3)
    w[w > 2] <- 4
    w[[2, 1]] <- 5
    w[2:1, ] <- w
    transposed <- t(w)
    transposed[1] <- 100
    expect_error(w[1] <- 1i, "dtype", class = "torchffi_type_error")
  })
  sum(w)$backward()
  optimizer$step()
  expect_identical(as.array(w$detach()), matrix(c(5, 0, 4, 2), 2) - 0.5)
})

test_that("positions beyond 2^31 are reached", {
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
    tensors <- c(list(x), mixed_subscripts(at, a), sometimes_tensors(value))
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

test_that("integers of any dtype never wrap", {
  ends <- list(
    uint8 = c(1, 255), int8 = c(-128, 127), int16 = c(-2^15, 2^15 - 1), uint16 = c(1, 2^16 - 1),
    int32 = c(-2^31, 2^21), uint32 = c(1, 2^31), uint64 = c(1, 2^31)
  )
  for (dtype in names(ends)) {
    a <- ends[[dtype]]
    x <- as_tensor(a, dtype)
    for (operator in c("+", "-", "*", "%/%", "%%", "<", "==")) {
      for (b in list(128, -1, c(300, -70000))) agrees_with_r(operator, list(a, b), list(x, b))
      agrees_with_r(operator, list(a, rev(a)), list(x, as_tensor(rev(a), dtype)))
      agrees_with_r(operator, list(-3, a), list(as_tensor(-3, "int8"), x))
    }
    for (fun in c("-", "abs", "sum", "prod")) expect_true(agrees_with_r(fun, list(a), list(x)))
  }
})

test_that("int64 overflow is an error, and a result that just fits is exact", {
  for (count in c(2, 3000)) {
    big <- as_tensor(rep(2^62, count), "int64")
    least <- -big - big
    overflows <- alist(
      big + big, big * 2, 4 * big, least - 1, -least, abs(least), least %/% -1, sum(big),
      cumsum(big), big * big, as_tensor(2^63, "uint64") + 0
    )
    for (code in overflows) expect_error(eval(code), "overflow", class = "torchffi_value_error")
    expect_identical(unique(as.vector((big - 1 + big) %% 10)), 7L)
    expect_identical(unique(as.vector(least %% -1)), 0L)
    expect_identical(sum(big * c(1, -1))$item(), 0L)
  }
})

test_that("NaN and infinities give R's answer, or an error where that is NA", {
  numbers <- c(-Inf, -2, -1, -0.5, 0, 0.5, 1, 3, Inf, NaN)
  operators <- c("+", "-", "*", "/", "^", "%%", "%/%", "==", "!=", "<", ">=")
  for (operator in operators) {
    for (a in list(numbers, numbers[-10])) {
      for (b in numbers) {
        agrees_with_r(operator, list(a, b), list(as_tensor(a), b))
        agrees_with_r(operator, list(b, a), list(as_tensor(b), as_tensor(a)))
      }
    }
  }
  for (x in list(as_tensor(c(1, NA)), as_tensor(c(1:3000, NaN), "bfloat16"))) {
    for (code in alist(x > 0, !x, x & TRUE, FALSE | x)) expect_error(eval(code), "is.na")
  }
  z <- c(1 + 2i, complex(real = 1, imaginary = Inf))
  expect_identical(as.vector(as_tensor(z) + Inf), z + Inf)
  expect_identical(as.vector(1 - as_tensor(z)), 1 - z)
  expect_error(as_tensor(z) * 2, "infinities", class = "torchffi_value_error")
})

test_that("an integer tensor is not rounded to be compared, and a meta one is not read", {
  expect_false((as_tensor(2^24 + 1, "int64") == as_tensor(2^24, "float32"))$item())
  shapes <- torch$ones(2, device = "meta")
  expect_identical(c((shapes > 0)$device, (shapes$to("int64") * 2)$device), c("meta", "meta"))
})

test_that("%/% has a gradient of zero", {
  x <- as_tensor(c(1, 2), requires_grad = TRUE)
  sum(x + x %/% 0.25 + x %/% c(2, Inf))$backward()
  expect_identical(as.vector(x$grad), c(1, 1))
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
  y <- x$clone()
  y[1, 1] <- 3 * x[2, 2]
  sum(y[-2])$backward()
  expect_identical(as.array(x$grad), matrix(c(0, 0, 1, 4), 2))
  x <- as_tensor(c(1, 5, 7), requires_grad = TRUE)
  y <- x$clone()
  y[x > 2] <- 3 * x[1]
  sum(y)$backward()
  expect_identical(as.vector(x$grad), c(7, 0, 0))
  for (at in list(c(1, 3), c(1, 3, 3))) {
    x$grad <- NULL
    y <- x$clone()
    y[at] <- x[2]
    sum(y)$backward()
    expect_identical(as.vector(x$grad), c(0, 3, 0))
  }
})
