# Living with the rest of R: serialization, LAPACK, forks, interrupts and exit.

test_that("a tensor restored by readRDS is an error that says what to do", {
  path <- tempfile()
  saveRDS(list(tensor = torch$ones(2), object = torch$generator(), op = torch$neg), path)
  restored <- readRDS(path)
  for (use in list(print, dim, as.array, sum, function(x) x + 1, function(x) x[1], restored$op)) {
    expect_match(tryCatch(use(restored$tensor), torchffi_error = conditionMessage), "saveRDS")
  }
  expect_identical(restored$op(as_tensor(2))$item(), -2)
  expect_error(torch$rand(1, generator = restored$object), "saveRDS")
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
