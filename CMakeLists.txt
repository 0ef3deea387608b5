# The build tree is laid out as an installed one: bin/, lib/ and lib/torchffi/.
cmake_minimum_required(VERSION 3.21)
project(torchffi C CXX)
include(cmake/common.cmake)

set(BRIDGE_FOLDER "${PROJECT_BINARY_DIR}/lib/torchffi")
add_subdirectory(runtime)

# A plugin sees abi/ and links nothing of ours.
function(torchffi_plugin name)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} PRIVATE "${TORCHFFI_SOURCE}/abi")
  set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${BRIDGE_FOLDER}/plugins")
  install(TARGETS ${name} DESTINATION lib/torchffi/plugins)
endfunction()

option(TORCHFFI_TESTS "Build the tests and benchmarks, which need Criterion" OFF)
file(GLOB parts CONFIGURE_DEPENDS plugins/*/CMakeLists.txt bindings-samples/c/CMakeLists.txt)
if(TORCHFFI_TESTS)
  file(GLOB tests CONFIGURE_DEPENDS tests/*/CMakeLists.txt)
  list(APPEND parts ${tests})
endif()
foreach(part IN LISTS parts)
  get_filename_component(folder "${part}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()

set(headers "${TORCHFFI_SOURCE}/abi")
configure_file(cmake/torchffi.pc.in lib/pkgconfig/torchffi.pc @ONLY)
configure_file(cmake/activate.in activate @ONLY)
include(cmake/install.cmake)
