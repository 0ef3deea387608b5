# The bridge, with all else that belongs to one libtorch. This folder also builds on its own:
#   cmake -S runtime/bridge -B WORK -DLIBTORCH=PATH -DBRIDGE_FOLDER=FOLDER
cmake_minimum_required(VERSION 3.20)
if(NOT TORCHFFI_VERSION)
  project(torchffi_bridge CXX)
  include(../../cmake/common.cmake)
endif()

set(LIBTORCH "" CACHE PATH "libtorch: its prefix, or the folder that holds libtorch_cpu.so")
find_package(Python3 COMPONENTS Interpreter QUIET)
function(python_package_folder package variable)
  execute_process(
    COMMAND "${Python3_EXECUTABLE}" -c
            "import importlib.util as u; print(*u.find_spec('${package}').submodule_search_locations)"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${variable} "${folder}" PARENT_SCOPE)
endfunction()
python_package_folder(torch python_torch)
if(LIBTORCH)
  set(places "${LIBTORCH}" NO_DEFAULT_PATH)
elseif(python_torch)
  set(places "${python_torch}" NO_DEFAULT_PATH)
endif()
find_library(torch_cpu torch_cpu PATH_SUFFIXES lib NO_CACHE PATHS ${places})
if(NOT torch_cpu)
  message(FATAL_ERROR "Found no libtorch_cpu.so. Give -DLIBTORCH=PATH: see docs/installing.md.")
endif()
file(REAL_PATH "${torch_cpu}" torch_cpu)
get_filename_component(torch_lib "${torch_cpu}" DIRECTORY)
get_filename_component(torch_include "${torch_lib}/../include" ABSOLUTE)
find_file(torch_version_header version.h REQUIRED NO_DEFAULT_PATH NO_CACHE PATHS
          "${torch_include}/torch/headeronly" "${torch_include}/torch/csrc/api/include/torch")

# libtorch's own CMake package would ask for a CUDA toolkit, which nothing here needs.
file(STRINGS "${torch_lib}/libc10.so" new_abi REGEX "^_ZN3c10.*St7__cxx11" LIMIT_COUNT 1)
add_library(torch_headers INTERFACE)
target_include_directories(torch_headers SYSTEM INTERFACE
                           "${torch_include}" "${torch_include}/torch/csrc/api/include")
target_compile_definitions(torch_headers INTERFACE
                           AT_PER_OPERATOR_HEADERS _GLIBCXX_USE_CXX11_ABI=$<BOOL:${new_abi}>)
target_link_libraries(torch_headers INTERFACE "${torch_cpu}" "${torch_lib}/libc10.so")
target_link_options(torch_headers INTERFACE LINKER:--allow-shlib-undefined)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(bridge MODULE ${sources})
torchffi_visible(itself bridge bridge)
target_include_directories(bridge PRIVATE "${itself}" "${TORCHFFI_SOURCE}/abi")
target_compile_definitions(bridge PRIVATE TORCHFFI_VERSION="${TORCHFFI_VERSION}")
target_compile_options(bridge PRIVATE -fno-plt)
target_link_libraries(bridge PRIVATE torch_headers)
# It has no rpath: the runtime opens libtorch first.
set_target_properties(bridge PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${BRIDGE_FOLDER}" SKIP_BUILD_RPATH ON
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP calls)
set_source_files_properties(archives.cpp packages.cpp script.cpp PROPERTIES UNITY_GROUP models)
set_source_files_properties(autograd.cpp graph_callback.cpp PROPERTIES UNITY_GROUP autograd)

configure_file("${torch_version_header}" "${BRIDGE_FOLDER}/version.h" COPYONLY)
file(CREATE_LINK "${torch_lib}" "${BRIDGE_FOLDER}/libtorch" SYMBOLIC)

# torchgen writes Declarations.yaml if it belongs to this libtorch. If not, whoever builds the
# bridge runs `torchffi declarations` afterwards.
python_package_folder(torchgen torchgen)
get_filename_component(python_torch_cpu "${python_torch}/lib/libtorch_cpu.so" REALPATH)
python_package_folder(yaml pyyaml)
if(torchgen AND pyyaml AND python_torch_cpu STREQUAL torch_cpu)
  add_custom_command(OUTPUT "${BRIDGE_FOLDER}/Declarations.yaml" DEPENDS "${torch_cpu}" VERBATIM
    COMMAND "${Python3_EXECUTABLE}" -m torchgen.gen -s "${torchgen}/packaged/ATen" -d torchgen
            --generate declarations_yaml
    COMMAND "${CMAKE_COMMAND}" -E copy torchgen/Declarations.yaml "${BRIDGE_FOLDER}")
  add_custom_target(declarations ALL DEPENDS "${BRIDGE_FOLDER}/Declarations.yaml")
endif()
