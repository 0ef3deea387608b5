channels: [conda-forge, nodefaults]
dependencies:
  - pytorch=2.14.1=cpu_mkl*
  - torchvision=0.29
  - python=3.12
  - pyyaml
