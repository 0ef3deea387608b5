channels: [conda-forge, nodefaults]
dependencies:
  - julia=1.12.5
