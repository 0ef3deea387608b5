channels: [conda-forge, nodefaults]
dependencies:
  - pytorch=2.10.0=cpu_mkl*
  - torchvision=0.25
  - python=3.12
  - pyyaml
