# Living with the rest of R: serialization, LAPACK, forks, interrupts and exit.

described <- function(x) {
  list(x$dtype, x$shape, x$layout, x$requires_grad, as.vector(x$detach()$to_dense()))
}

tensor_kinds <- function() {
  m <- as_tensor(matrix(c(1, 0, 3, 0, 5, 6), 2))
  list(
    m, t(m), m$narrow(2, 2, 2), sum(m), m$to("bfloat16"), m > 0, m$to("int8"), (m * 1i)$conj(),
    torch$zeros(0, 2), m$to_sparse(), suppressWarnings(m$to_sparse_csr()),
    as_tensor(m, requires_grad = TRUE), as_tensor(2, requires_grad = TRUE) * 3
  )
}

test_that("R's serialization keeps a tensor whole", {
  tensors <- tensor_kinds()
  expected <- lapply(tensors, described)
  path <- tempfile()
  saveRDS(tensors, path)
  expect_identical(lapply(readRDS(path), described), expected)
  save(tensors, file = path, ascii = TRUE)
  rm(tensors)
  load(path)
  expect_identical(lapply(tensors, described), expected)
  again <- function(x) unserialize(serialize(x, NULL))
  expect_identical(lapply(again(again(tensors)), described), expected)
  x <- as_tensor(c(1, 2))
  restored <- again(list(x, x, x$sum, torch$neg, x$to("meta")))
  restored[[1]]$mul_(2)
  expect_identical(list(as.vector(restored[[2]]), as.vector(x)), list(c(2, 4), c(1, 2)))
  expect_identical(restored[[4]](restored[[3]]())$item(), -6)
  expect_identical(restored[[5]]$device, "meta")
  expect_error(serialize(x, NULL, version = 2), "version = 3", class = "torchffi_format_error")
})

test_that("a lazy-load database, such as knitr's cache, gives a tensor that outlives any block", {
  path <- tempfile()
  tools:::makeLazyLoadDB(list2env(list(w = as_tensor(c(1, 2), requires_grad = TRUE))), path)
  lazyLoad(path)
  with_scope(with_inference_mode(w$sum()))
  sum(w * w)$backward()
  expect_identical(as.vector(w$grad), c(2, 4))
})

test_that("tensors travel to workers and back, even to one that hasn't loaded the package", {
  x <- as_tensor(c(1, 2), "float32")
  forked <- parallel::mclapply(2:3, function(i) x * i, mc.cores = 2)
  expect_identical(lapply(forked, described), lapply(list(x * 2, x * 3), described))
  cluster <- parallel::makePSOCKcluster(1)
  on.exit(parallel::stopCluster(cluster))
  expect_identical(described(parallel::clusterCall(cluster, `*`, x, 2)[[1]]), described(x * 2))
})

test_that("what can't be serialized warns when it is saved, and is an error when it is used", {
  with_scope({
    freed <- torch$ones(1)
    NULL
  })
  expect_warning(bytes <- serialize(list(torch$generator(), freed), NULL), "Generator")
  restored <- unserialize(bytes)
  expect_error(torch$rand(1, generator = restored[[1]]), "state_dict")
  expect_error(restored[[2]] + 1, "freed", class = "torchffi_stale_handle_error")
})

test_that("forked workers draw different numbers, and the same again after a seed", {
  draw <- function(i) torch$randn(1)$item()
  run <- function() {
    torch$manual_seed(1)
    unlist(c(lapply(1:2, function(round) parallel::mclapply(1:2, draw, mc.cores = 2)), draw()))
  }
  draws <- run()
  expect_identical(anyDuplicated(draws), 0L)
  expect_identical(run(), draws)
  seeded <- function(i) {
    torch$manual_seed(1)
    draw()
  }
  expect_identical(unlist(parallel::mclapply(1:2, seeded, mc.cores = 2)), draws[c(5, 5)])
})

test_that("R's LAPACK and libtorch's both work, in turn", {
  set.seed(7)
  a <- crossprod(matrix(rnorm(300^2), 300)) + diag(300)
  x <- as_tensor(a)
  expect_equal(as.array(x %*% x), a %*% a)
  expect_equal(as.array(torch$linalg_cholesky(x)), t(chol(a)))
  expect_equal(as.array(torch$linalg_inv(x)), solve(a))
  expect_equal(as.vector(torch$linalg_svdvals(x)), svd(a)$d)
})

test_that("mclapply ends after the parent has used threads and autograd", {
  sums <- in_new_r({
    torch$set_num_threads(2)
    work <- function(i) {
      x <- torch$ones(500, 500, dtype = "float64", requires_grad = TRUE)
      sum(x %*% x * i)$backward()
      sum(x$grad)$item()
    }
    c(work(1), unlist(parallel::mclapply(2:3, work, mc.cores = 2)), work(4))
  })
  expect_identical(sums, 2 * 500^3 * 1:4)
})

test_that("an error that nobody catches closes scopes and modes on its way to the prompt", {
  script <- c(
    "library(torchffi); options(error = expression(NULL))",
    "x <- torch$ones(1, requires_grad = TRUE)",
    "hook <- x$register_hook(function(grad) with_scope(stop('uncaught'))); y <- sum(x)",
    "with_scope(with_no_grad({ lost <- x + 1; y$backward() }))",
    "cat((x + 1)$requires_grad, inherits(try(lost + 1, silent = TRUE), 'try-error'), fill = TRUE)"
  )
  rscript <- file.path(R.home("bin"), "Rscript")
  printed <- system2(rscript, "-", input = script, stdout = TRUE, stderr = FALSE)
  expect_identical(printed, "TRUE TRUE")
})

test_that("an interrupt in a loop or a callback leaves R usable, and exit is clean", {
  outcome <- in_new_r({
    x <- torch$ones(2, requires_grad = TRUE)
    spin <- function(grad) {
      tools::pskill(Sys.getpid(), tools::SIGINT)
      repeat with_scope(with_no_grad(x + 1))
    }
    in_loop <- tryCatch(spin(), interrupt = function(condition) "loop")
    hook <- x$register_hook(spin)
    in_hook <- tryCatch(sum(x)$backward(), interrupt = function(condition) "hook")
    hook$remove_hook()
    alive_at_exit <- list(torch$optim$adam(list(x)), x$register_hook(function(grad) grad * 2))
    sum(x)$backward()
    list(in_loop, in_hook, as.vector(x$grad))
  })
  expect_identical(outcome, list("loop", "hook", c(2, 2)))
})

test_that("an interrupt that strikes while a result is converted leaks nothing", {
  outcome <- in_new_r({
    # R acts on a waiting interrupt at the end of a collection, so in any allocation.
    forward <- function(ctx, x) {
      y <- x + 1
      suspendInterrupts({
        tools::pskill(Sys.getpid(), tools::SIGINT)
        gctorture(TRUE)
      })
      y
    }
    fun <- autograd_function(compiler::cmpfun(forward), identity)
    caught <- tryCatch(fun(torch$ones(1)), interrupt = function(condition) gctorture(FALSE))
    gc()
    list(caught, torch$live_handles())
  })
  expect_identical(outcome, list(TRUE, 0L))
})

test_that("tensors outlive an unloading of the package", {
  sums <- in_new_r({
    kept <- torch$ones(2)
    dropped <- torch$ones(2)
    unloadNamespace("torchffi")
    library.dynam.unload("torchffi", system.file(package = "torchffi"))
    rm(dropped)
    gc()
    library(torchffi)
    c(torch$live_handles(), sum(kept * 2)$item())
  })
  expect_identical(sums, c(1, 4))
})
