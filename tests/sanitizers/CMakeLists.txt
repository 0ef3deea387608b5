# The runtime and its C suites, built again for each set of sanitizers. They use the ordinary bridge
# and plugins, through a link where the runtime looks for its folder.
file(CREATE_LINK "${BRIDGE_FOLDER}" "${CMAKE_CURRENT_BINARY_DIR}/torchffi" SYMBOLIC)
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)

function(sanitized name sanitizers)
  add_library(${name}-runtime SHARED EXCLUDE_FROM_ALL ${RUNTIME_SOURCES})
  set_target_properties(${name}-runtime PROPERTIES C_VISIBILITY_PRESET hidden)
  target_link_libraries(${name}-runtime PUBLIC runtime_parts)
  target_compile_options(${name}-runtime PUBLIC -O1 -g1 -fsanitize=${sanitizers} -fno-sanitize-recover=all)
  target_link_options(${name}-runtime PUBLIC -fsanitize=${sanitizers})

  add_executable(${name}-tests EXCLUDE_FROM_ALL ${ARGN})
  target_compile_definitions(${name}-tests PRIVATE $<TARGET_PROPERTY:c-tests,COMPILE_DEFINITIONS>)
  # The sanitizers intercept C++ exceptions, so libtorch's libstdc++ must be there from the start.
  target_link_libraries(${name}-tests PRIVATE ${name}-runtime
                        -Wl,--no-as-needed "${BRIDGE_FOLDER}/libtorch/libstdc++.so.6")
endfunction()

file(GLOB suites CONFIGURE_DEPENDS ../c/*.c)
sanitized(address address,undefined ${suites})
target_link_libraries(address-tests PRIVATE criterion)
sanitized(thread thread threads.c ../c/churn.c)
