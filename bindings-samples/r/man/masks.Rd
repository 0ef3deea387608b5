\name{masks}
\alias{masks}
\alias{\%o\%}
\alias{\%in\%}
\alias{all.equal}
\alias{ARMAacf}
\alias{encodeString}
\alias{fft}
\alias{gettextf}
\alias{I}
\alias{match}
\alias{mvfft}
\alias{noquote}
\alias{Pair}
\alias{spec.taper}
\alias{append}
\alias{apply}
\alias{ave}
\alias{c}
\alias{drop}
\alias{ifelse}
\alias{isFALSE}
\alias{isTRUE}
\alias{mapply}
\alias{margin.table}
\alias{marginSums}
\alias{outer}
\alias{pmax}
\alias{pmin}
\alias{Reduce}
\alias{replace}
\alias{replicate}
\alias{sapply}
\alias{simplify2array}
\alias{sprintf}
\alias{tapply}
\alias{unlist}
\alias{Vectorize}
\title{Functions of R That the Package Masks}
\description{
  R lets no class have a method for these, or dispatches only on the first argument, and they would
  silently give a wrong answer for a tensor. Each mask gives what R gives for an array, with
  gradients. Without a tensor, it gives what the masked function does.
}
\section{Masks}{
  \describe{
    \item{\code{\link[base]{c}}, \code{\link[base]{append}}, \code{\link[base]{unlist}}}{join
      tensors and numbers into one tensor. Beside a list, a tensor is one item of a list.}
    \item{\code{\link[base]{sapply}}, \code{\link[base]{mapply}}, \code{\link[base]{tapply}},
      \code{\link[base]{replicate}}, \code{\link[base]{simplify2array}},
      \code{\link[base]{Reduce}}, \code{\link[base]{Vectorize}}}{join the tensors that a function
      gives, where they would join numbers.}
    \item{\code{\link[base]{apply}}}{joins likewise. The function gets the slices of a tensor as
      arrays, or as tensors while autograd records it.}
    \item{\code{\link[base]{drop}}, \code{\link[base]{ifelse}}, \code{\link[base]{outer}},
      \code{\%o\%}, \code{\link[base]{marginSums}}, \code{margin.table}}{give a tensor of the right
      shape. With no tensor in its branches, \code{ifelse} gives R's own values.}
    \item{\code{\link[base]{pmax}}, \code{\link[base]{pmin}}, \code{\link[base]{replace}},
      \code{\link[stats]{ave}}}{give a new tensor, and never write into a parameter.}
    \item{\code{\link[base]{isTRUE}}, \code{\link[base]{isFALSE}},
      \code{\link[base]{all.equal}}, \code{\link[base]{match}}, \code{\%in\%},
      \code{\link[base]{sprintf}}, \code{\link[base]{gettextf}}, \code{\link[base]{encodeString}}}{read a tensor's elements.}
    \item{\code{\link[stats]{fft}}, \code{mvfft}, \code{\link[stats]{ARMAacf}},
      \code{\link[stats]{spec.taper}}, \code{\link[stats]{Pair}}, \code{\link[base]{noquote}}}{give
      R's own values, and so refuse a tensor that autograd records.}
    \item{\code{\link[base]{I}}}{gives its class to a copy of the tensor.}
  }
  Another package's code sees the masks only if it imports them.
}
\examples{
x <- as_tensor(c(1, 2, 3))
c(0, x)
sapply(1:2, function(power) x^power)
}
