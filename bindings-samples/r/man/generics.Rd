\name{generics}
\alias{generics}
\title{R's Generics on Tensors}
\description{
  Tensors have methods for the numeric generics of base, stats and utils. Each gives what it would
  for an array, with gradients, or an error. \code{methods(class = "tffi_tensor")} lists them.
}
\details{
  Numbers come back as tensors, without names. Tests such as \code{all}, \code{anyNA} and
  \code{is.finite}, positions such as those of \code{order}, and text are R's own values.

  The generics that make R's own objects, such as \code{density}, \code{qr} and
  \code{as.data.frame}, refuse a tensor that autograd records: give them \code{x$detach()}.

  A tensor of one dimension is a vector. \code{chol} reads the upper triangle alone, and does not
  pivot. The default \code{tol} of \code{solve} is the precision of the tensor's dtype.
}
\seealso{\code{\link{masks}}}
\examples{
s <- as_tensor(matrix(c(2, 0.5, 0.5, 1), 2), requires_grad = TRUE)
(determinant(s)$modulus + sum(solve(s, c(1, 2))))$backward()
s$grad
}
