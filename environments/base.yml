# libtorch, the C libraries that the runtime uses, and the Python that makes Declarations.yaml.
channels: [conda-forge, nodefaults]
dependencies:
  - libtorch=2.13.0=cpu_mkl*
  - pytorch=2.13.0=cpu_mkl*
  - torchvision=0.28.0
  - python=3.12
  - libffi=3.7.0
  - yaml=0.2.5
  - jansson=2.15.0
  - mimalloc=3.4.1
  - dlpack=1.3
  - libdeflate=1.25
  - zlib=1.3.2
  - mpich=5.0.2
  - cmake=4.4.4
  - ninja=1.13.2
  - pkg-config=0.29.2
  - pyyaml=6.0.3
  - numpy=2.5.4
  - pillow=12.3.0
  - safetensors=0.8.0
  - setuptools=81.0.0
  - pip=26.2.1
  - pytest=9.1.1
  - ruff=0.16.9
  - mypy=1.20.0
