# A libFuzzer program for each target, on an instrumented copy of the runtime. libFuzzer is clang's,
# so this folder alone is compiled with it.
find_program(clang clang REQUIRED)
set(CMAKE_C_COMPILER "${clang}")

# The programs use the ordinary bridge, through a link where the runtime looks for its folder.
file(CREATE_LINK "${BRIDGE_FOLDER}" "${CMAKE_CURRENT_BINARY_DIR}/torchffi" SYMBOLIC)

set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
add_library(fuzzed OBJECT EXCLUDE_FROM_ALL ${RUNTIME_SOURCES} ../../runtime/cli/literal.c)
target_compile_options(fuzzed PUBLIC -O1 -gline-tables-only -Wno-error ${sanitizers})
target_link_options(fuzzed PUBLIC ${sanitizers})
# The sanitizers intercept C++ exceptions, so libtorch's libstdc++ must be there from the start.
target_link_libraries(fuzzed PUBLIC runtime_parts
                      -Wl,--no-as-needed "${BRIDGE_FOLDER}/libtorch/libstdc++.so.6")
set_target_properties(fuzzed PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_custom_target(fuzzers)
file(GLOB targets CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS targets)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(fuzz-${name} EXCLUDE_FROM_ALL "${source}")
  target_link_libraries(fuzz-${name} PRIVATE fuzzed)
  add_dependencies(fuzzers fuzz-${name})
endforeach()
