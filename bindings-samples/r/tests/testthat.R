library(testthat)
library(torchffi)

test_check("torchffi")
