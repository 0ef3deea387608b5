\name{call_op}
\alias{torchffi}
\alias{call_op}
\alias{torch}
\alias{list_ops}
\alias{op_help}
\alias{load_plugin}
\title{Call libtorch's Ops}
\description{
  Every op can be called by name, as a function in the environment \code{torch}, and, where PyTorch
  has the method, as \code{x$name()}. Ops follow PyTorch, except that dimensions and indices count
  from 1.
}
\usage{
call_op(.name, ...)
torch
list_ops(pattern = "*")
op_help(name)
load_plugin(name)
}
\arguments{
  \item{.name}{an op's name, such as \code{"add"}, \code{"add.Tensor"} or \code{"optim::step"}.}
  \item{\dots}{its arguments, by position or by exact name. An array or data frame is copied to a
    tensor, and a vector of several elements is a list. Dtypes and devices are strings.}
  \item{pattern}{a glob, or a part of a name.}
  \item{name}{for \code{op_help}, an op's name. For \code{load_plugin}, a plugin's name, or the path
    of a plugin or libtorch extension.}
}
\details{
  \code{torch} holds ATen's ops and the runtime's own, and an environment for each other namespace,
  such as \code{torch$optim} and \code{torch$nn$functional}. Printing one of its functions shows that
  op's help. Where PyTorch's function differs from the op of its name, \code{torch} and methods give
  the function, and \code{call_op} the op.

  An object, such as an optimizer, has as methods the ops that take it first.

  Errors have the classes \code{torchffi_error} and \code{torchffi_KIND_error}, where the kind is
  \code{type}, \code{value}, \code{index}, \code{memory} or another of the runtime's statuses.
  Warnings have the class \code{torchffi_warning}.
}
\value{
  \code{call_op} gives the op's result: several results are a named list, and none is an invisible
  \code{NULL}. \code{list_ops} gives a data frame with a row for each overload. \code{op_help} prints
  the overloads, and invisibly gives their descriptions.
}
\examples{
x <- as_tensor(matrix(1:6, 2))
call_op("sum", x, 1)
torch$cat(list(x, x), dim = 2)
x$max(2)$indices
op_help("softmax")
}
