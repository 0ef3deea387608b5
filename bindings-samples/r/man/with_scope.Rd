\name{with_scope}
\alias{with_scope}
\alias{escape_scope}
\alias{with_index_base}
\title{Scopes and the Index Base}
\description{
  \code{with_scope} frees the tensors and objects made by a block as it ends, except those in its
  value and those given to \code{escape_scope}. \code{with_index_base} sets where ops count
  dimensions and indices from. It does not change \code{[}.
}
\usage{
with_scope(code)
escape_scope(x)
with_index_base(base, code)
}
\arguments{
  \item{code}{an expression.}
  \item{x}{a tensor, an object, or nested lists of them.}
  \item{base}{0 or 1.}
}
\value{The value of \code{code}, or \code{x}.}
\examples{
with_scope(torch$randn(100, 100)$exp()$mean())
with_index_base(0, as_tensor(c(3, 9, 4))$argmax())
}
