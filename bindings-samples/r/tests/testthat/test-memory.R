# Handles, scopes and the process's memory.

test_that("a scope frees at once, but for its value and what escapes", {
  before <- live_handles()
  kept <- with_scope({
    dropped <- torch$ones(2)
    escaped <- escape_scope(dropped + 1)
    list(inner = list(with_scope(dropped + 2)))
  })
  expect_identical(torch$live_handles(), before + 2L)
  expect_identical(c(as.vector(escaped), as.vector(kept$inner[[1]])), c(2, 2, 3, 3))
  expect_error(dropped + 1, class = "torchffi_stale_handle_error")
  expect_error(with_scope(torch$ones(2)$sum(9)))
  expect_identical(torch$live_handles(), before + 2L)
})

test_that("a scope keeps a value that leaves by return(), and an invisible one stays so", {
  early <- function() with_scope(return(torch$ones(1) + 1))
  expect_identical(early()$item(), 2)
  expect_invisible(with_scope(with_no_grad(invisible(1))))
})

test_that("a scope closes even if its value is too deep to search", {
  nested <- list()
  for (i in 1:200000) nested <- list(nested)
  failure <- tryCatch(error = identity, with_scope({
    dropped <- torch$ones(1)
    nested
  }))
  expect_s3_class(failure, "stackOverflowError")
  expect_error(dropped + 1, class = "torchffi_stale_handle_error")
})

test_that("a tensor survives collection for as long as any copy of it does", {
  x <- as_tensor(c(1, 2))
  copies <- list(structure(x, note = "kept"))
  rm(x)
  gc()
  expect_identical(as.vector(copies[[1]]), c(1, 2))
})

test_that("a young collection frees the tensors made since the last one", {
  left <- in_new_r({
    x <- torch$ones(1)
    gc()
    for (i in 1:10) torch$ones(1)
    gc(full = FALSE)
    torch$live_handles()
  })
  expect_identical(left, 1L)
})

test_that("callbacks are let go in any order, and the others still work", {
  set.seed(8)
  freed <- integer()
  scaling <- function(factor) {
    reg.finalizer(environment(), function(frame) freed <<- c(freed, frame$factor))
    force(factor)
    function(grad) grad * factor
  }
  leaves <- replicate(100, as_tensor(1, requires_grad = TRUE), simplify = FALSE)
  for (i in seq_along(leaves)) leaves[[i]]$register_hook(scaling(i))
  kept <- sample(100, 40)
  leaves <- leaves[kept]
  live_handles()
  gc()
  expect_setequal(freed, setdiff(1:100, kept))
  for (leaf in leaves) sum(leaf)$backward()
  expect_equal(vapply(leaves, function(leaf) leaf$grad$item(), 0), kept)
  # The hooks reach these variables, and so would keep their own tensors alive.
  rm(leaves, leaf)
})

test_that("a store's loader lasts for its children, and goes with them though it refers to it", {
  before <- live_handles()
  layer <- local({
    store <- torch$params$store(list(function(path, shape) array(7, shape)))
    store$child("fc")
  })
  live_handles()
  expect_identical(layer$get("weight", 1)$item(), 7)
  rm(layer)
  expect_identical(live_handles(), before)
})

test_that("conversions hold up when R collects at every allocation", {
  # Collections are quicker in a new R, which has few objects.
  results <- in_new_r({
    x <- as_tensor(matrix(c(2, 1, 4, 3), 2))
    rows <- as_tensor(2:1)
    work <- compiler::cmpfun(function() {
      list(
        torch$sort(x, 1, descending = FALSE)$indices, x[rows, 2], x[-1, ], x[4], x[x > 2],
        sqrt(rows), x$sum(1), rows %*% x, x %*% 1:2, `[<-`(x, 2, 1:2, value = 0),
        `[<-`(x, x > 2, value = 0), `[<-`(x, c(4, 4), value = rows), x + 1:2,
        `[<-`(x$view(4), -2, value = 0), x %/% Inf, unserialize(serialize(x, NULL))
      )
    })
    work()
    gctorture(TRUE)
    results <- work()
    gctorture(FALSE)
    lapply(results, as.vector)
  })
  m <- matrix(c(2, 1, 4, 3), 2)
  expected <- list(
    c(2, 1, 2, 1), m[2:1, 2], m[-1, ], m[4], m[m > 2], sqrt(2:1),
    colSums(m), c(5, 11), c(10, 7), c(2, 0, 4, 0), c(2, 1, 0, 0), c(2, 1, 4, 1),
    c(m + 1:2), c(0, 4, 0, 0), numeric(4), c(m)
  )
  expect_equal(results, expected)
})

test_that("running out of memory collects garbage before it gives up", {
  before <- live_handles()
  for (i in 1:10) torch$ones(1)$sum()
  expect_gt(torch$live_handles(), before + 5L)
  left <- tryCatch(torch$empty(2^50), torchffi_memory_error = function(error) torch$live_handles())
  expect_identical(left, before)
})

test_that("dropped 100 MB results are collected without being asked", {
  rise <- in_new_r({
    x <- torch$ones(25e6)
    before <- megabytes("VmHWM")
    for (i in 1:100) y <- x + 1
    megabytes("VmHWM") - before
  })
  expect_lt(rise, 1000)
})

test_that("a collection waits for the end of an expression, so its temporaries don't survive", {
  survivors <- in_new_r({
    x <- torch$ones(2^24)
    survivors <- numeric()
    trace("collect_garbage", where = asNamespace("torchffi"), print = FALSE, exit = function() {
      survivors <<- c(survivors, torch$live_handles() - 1)
    })
    for (i in 1:10) torch$relu(x * x + x)
    survivors
  })
  expect_gte(length(survivors), 4)
  expect_identical(unique(survivors), 0)
})

test_that("a collection doesn't wait for the end of an endless chain", {
  rise <- in_new_r({
    x <- torch$ones(2^23)
    before <- megabytes("VmHWM")
    for (i in 1:100) x <- x + 1
    megabytes("VmHWM") - before
  })
  expect_lt(rise, 1000)
})

test_that("dead graphs, sparse results and hooks that hold their tensor are collected", {
  rises <- in_new_r({
    rise_over <- function(step) {
      gc()
      before <- megabytes("VmRSS")
      max(replicate(100, c(is.null(step()), megabytes("VmRSS"))[2])) - before
    }
    w <- torch$ones(1, requires_grad = TRUE)
    big <- torch$ones(2500000)
    sparse <- torch$ones(1000, 1000)$to_sparse()
    c(
      rise_over(function() with_scope((big * w)$tanh()$exp()$sum())$item()),
      rise_over(function() sparse * 2),
      rise_over(function() {
        hidden <- big * w
        hidden$register_hook(function(grad) grad$clamp(-1, 1))
        hidden$sum()$backward()
      })
    )
  })
  expect_lt(max(rises), 600)
})

# The bound is 2 bytes a call. The median leaves out the one round in which R enlarges its heap.
test_that("memory is flat over 1.5 million calls and 15,000 failures", {
  rises <- in_new_r({
    x <- torch$ones(2, 2)
    work <- function(count) {
      for (i in seq_len(count)) torch$t(x)
      for (i in seq_len(count / 100)) tryCatch(torch$sum(x, 9), torchffi_error = identity)
    }
    diff(vapply(c(4e5, 5e5, 5e5, 5e5), function(count) {
      work(count)
      megabytes("VmRSS")
    }, 0))
  })
  expect_lt(median(rises), 1)
})
