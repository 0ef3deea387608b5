# The C suites and the runtime's sources in one program, once for each set of sanitizers. They use
# the ordinary bridge and plugins, through a link where the runtime looks for its folder.
file(CREATE_LINK "${BRIDGE_FOLDER}" "${CMAKE_CURRENT_BINARY_DIR}/torchffi" SYMBOLIC)

function(sanitized name sanitizers)
  add_executable(${name} EXCLUDE_FROM_ALL ${RUNTIME_SOURCES} ${ARGN})
  target_compile_definitions(${name} PRIVATE $<TARGET_PROPERTY:c-tests,COMPILE_DEFINITIONS>)
  target_compile_options(${name} PRIVATE -O1 -g1 -fsanitize=${sanitizers} -fno-sanitize-recover=all)
  target_link_options(${name} PRIVATE -fsanitize=${sanitizers})
  # The sanitizers intercept C++ exceptions, so libtorch's libstdc++ must be there from the start.
  target_link_libraries(${name} PRIVATE runtime_parts criterion
                        -Wl,--no-as-needed "${BRIDGE_FOLDER}/libtorch/libstdc++.so.6")
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS ../c/*.c)
sanitized(address-tests address,undefined ${suites})
sanitized(thread-tests thread ../c/support.c ../c/handles.c ../c/plugins.c)
