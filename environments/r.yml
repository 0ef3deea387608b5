channels: [conda-forge, nodefaults]
dependencies:
  - r-base=4.5.3
  - r-bit64=4.8.6
  - r-testthat=3.3.2
  - r-lintr=3.3.0_1
