# The libraries that the plugin tests load, in build/tests/plugins.
function(test_library name source)
  add_library(test_${name} MODULE ${source})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/abi)
  set_target_properties(test_${name} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/plugins)
endfunction()

test_library(softplus softplus.c)
target_link_libraries(test_softplus PRIVATE m)
test_library(features features.c)
test_library(faulty faulty.c)
foreach(fault newer_abi longer_table no_entry missing_symbol aborting exiting)
  test_library(${fault} faulty.c)
  target_compile_definitions(test_${fault} PRIVATE ${fault})
endforeach()

test_library(extension extension.cpp)
target_link_libraries(test_extension PRIVATE torch_headers)
target_compile_options(test_extension PRIVATE -O0)
