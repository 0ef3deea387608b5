channels: [conda-forge, nodefaults]
dependencies:
  - libtorch=2.8.0=cpu_mkl*
