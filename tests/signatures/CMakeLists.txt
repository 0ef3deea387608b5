# A program of its own, since the probe links libtorch.
add_library(probe STATIC probe.cpp)
target_compile_options(probe PRIVATE -O0)
target_link_libraries(probe PRIVATE torch_headers)

find_library(criterion criterion REQUIRED)
add_executable(signatures signatures.c ../c/support.c)
target_link_libraries(signatures PRIVATE torchffi probe "${criterion}" m)
