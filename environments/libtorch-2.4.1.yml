# The oldest, and with no Python beside it: `torchffi declarations` makes its metadata.
channels: [conda-forge, nodefaults]
dependencies:
  - libtorch=2.4.1=cpu_mkl*
