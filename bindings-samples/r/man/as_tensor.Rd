\name{as_tensor}
\alias{as_tensor}
\alias{is_tensor}
\alias{tffi_tensor}
\title{Tensors from R Values}
\description{
  Copies a vector, array or data frame to a tensor with the same indices. \code{as.array},
  \code{as.vector} and their kin copy it back.
}
\usage{
as_tensor(x, dtype = NULL, device = NULL, requires_grad = FALSE)
is_tensor(x)
}
\arguments{
  \item{x}{a numeric, logical, complex, raw or \code{integer64} vector or array, a data frame of
    numeric columns, or a tensor. \code{NA} needs a floating dtype.}
  \item{dtype}{a name such as \code{"float32"}. By default, double is float64, integer is int64,
    logical is bool, complex is complex128 and raw is uint8.}
  \item{device}{a name such as \code{"cuda:0"}.}
  \item{requires_grad}{whether autograd is to find this tensor's gradient.}
}
\details{
  Indexing, assignment and operators give what they would for an array, or an error. In particular,
  operators recycle vectors and never broadcast, integers never wrap, and a comparison with
  \code{NaN} is an error. \code{[} gives a copy, and assignment makes a new tensor. A leaf that
  requires a gradient is instead written in place, which needs \code{\link{with_no_grad}}.

  While autograd records a tensor, \code{as.array} and its kin refuse it, since the gradient would be
  lost. \code{x$detach()}, \code{x$item()} and \code{x$tolist()} read its numbers.

  A tensor has the fields \code{shape}, \code{ndim}, \code{dtype}, \code{device}, \code{layout},
  \code{requires_grad}, \code{grad} and \code{grad_fn}.

  Integers come back as the first of integer, double and \code{integer64} that holds them all
  exactly. \code{saveRDS} and parallel workers keep a tensor's values, dtype, layout, device and
  \code{requires_grad}, but not its gradient or its graph.
}
\value{A tensor, or for \code{is_tensor} a logical.}
\examples{
x <- as_tensor(iris[1:4], dtype = "float32")
x[1:2, -1]
as.array(x$mean(1))
}
