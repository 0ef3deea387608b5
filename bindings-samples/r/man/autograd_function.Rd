\name{autograd_function}
\alias{autograd_function}
\alias{with_no_grad}
\alias{with_enable_grad}
\alias{with_inference_mode}
\alias{with_autocast}
\title{Gradient Modes and Custom Gradients}
\description{
  \code{autograd_function} makes a function with its own gradient formula. The others run a block
  under one of PyTorch's modes, and nest.
}
\usage{
autograd_function(forward, backward, name = "CustomFunction")
with_no_grad(code)
with_enable_grad(code)
with_inference_mode(code)
with_autocast(code, dtype, device = c("cpu", "cuda"))
}
\arguments{
  \item{forward}{a function of a context and the inputs, which gives an output or a list of them.}
  \item{backward}{a function of that context and a gradient for each output, which gives a gradient
    or \code{NULL} for each input.}
  \item{name}{the name to show as \code{grad_fn}.}
  \item{code}{an expression.}
  \item{dtype}{a floating dtype, or \code{NULL} to turn autocast off. By default it is PyTorch's:
    bfloat16 on the CPU, and float16 on CUDA.}
  \item{device}{the kind of device whose ops are cast.}
}
\value{A function of the inputs, which it takes by position; or the value of \code{code}.}
\examples{
reverse_gradient <- autograd_function(function(ctx, x) x$clone(), function(ctx, grad) -grad)
x <- as_tensor(c(1, 2), requires_grad = TRUE)
sum(reverse_gradient(x))$backward()
with_no_grad(x$sub_(0.1 * x$grad))
}
