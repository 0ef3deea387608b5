# The C host, and its peer: direct calls from C++, in a process that has no torchffi.
add_executable(bench-host host.c)
target_link_libraries(bench-host PRIVATE torchffi pthread)
add_executable(bench-direct direct.cpp)
target_link_libraries(bench-direct PRIVATE torch_headers)
set_target_properties(bench-direct PROPERTIES EXCLUDE_FROM_ALL ON)
