# Each file is one Criterion suite, and all make one program.
find_library(criterion criterion REQUIRED)
file(GLOB suites CONFIGURE_DEPENDS *.c)
add_executable(c-tests ${suites})
target_compile_definitions(c-tests PRIVATE
  SOURCE_FOLDER="${PROJECT_SOURCE_DIR}" BUILD_FOLDER="${PROJECT_BINARY_DIR}")
target_compile_options(c-tests PRIVATE -O1)
target_include_directories(c-tests SYSTEM PRIVATE "${dlpack_include}")
target_link_libraries(c-tests PRIVATE torchffi "${criterion}" PkgConfig::jansson pthread m)
set_target_properties(c-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
