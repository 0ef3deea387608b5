channels: [conda-forge, nodefaults]
dependencies:
  - r-base=4.6.1
