channels: [conda-forge, nodefaults]
dependencies:
  - pytorch=2.8.0=cpu_mkl*
  - torchvision=0.23
  - python=3.12
  - pyyaml
