# A program of its own, since the probe links libtorch.
find_library(criterion criterion REQUIRED)
add_executable(signatures signatures.c probe.cpp ../c/support.c)
set_source_files_properties(probe.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_link_libraries(signatures PRIVATE torchffi torch_headers "${criterion}" m)
