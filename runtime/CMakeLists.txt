# libtorchffi.so, which links no libtorch, and the torchffi command.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(ffi REQUIRED libffi)
pkg_check_modules(yaml REQUIRED yaml-0.1)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET GLOBAL jansson)
pkg_check_modules(deflate REQUIRED IMPORTED_TARGET GLOBAL libdeflate)
find_path(dlpack_include dlpack/dlpack.h REQUIRED)

# Static and hidden, since a host often holds an older libffi.so.8 already.
find_library(ffi_archive NAMES libffi_pic.a libffi.a NAMES_PER_DIR HINTS ${ffi_LIBRARY_DIRS} REQUIRED)
find_library(yaml_archive NAMES libyaml.a HINTS ${yaml_LIBRARY_DIRS} REQUIRED)

# metadata/op_facts.c includes its table as a list of bytes.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ../metadata/op_facts.txt)
file(READ ../metadata/op_facts.txt facts HEX)
string(REGEX REPLACE ".." "0x\\0," facts "${facts}")
file(CONFIGURE OUTPUT op_facts.inc CONTENT "${facts}")

add_library(runtime_libraries INTERFACE)
target_include_directories(runtime_libraries INTERFACE ../abi)
target_include_directories(runtime_libraries SYSTEM INTERFACE
                           ${ffi_INCLUDE_DIRS} ${yaml_INCLUDE_DIRS} "${dlpack_include}")
target_compile_definitions(runtime_libraries INTERFACE TORCHFFI_VERSION="${TORCHFFI_VERSION}"
  $<$<VERSION_GREATER_EQUAL:${ffi_VERSION},3.7>:HAVE_FFI_CALL_PLAN>)
target_link_libraries(runtime_libraries INTERFACE "${ffi_archive}" "${yaml_archive}" PkgConfig::jansson
                      PkgConfig::deflate Threads::Threads ${CMAKE_DL_LIBS} m)

# What it takes to compile and link the runtime's sources, for the tests that build them anew.
add_library(runtime_parts INTERFACE)
target_include_directories(runtime_parts INTERFACE . ../metadata "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(runtime_parts INTERFACE runtime_libraries)

# Adds a folder's sources, which can include from these folders and from abi/, and from no other.
macro(add_layer folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*.c)
  set_source_files_properties(${files} PROPERTIES INCLUDE_DIRECTORIES "${ARGN}")
  list(APPEND sources ${files})
endmacro()

add_layer(../metadata "${CMAKE_CURRENT_BINARY_DIR}")
set(layers bridge)
foreach(layer core execute call loader)
  list(APPEND layers ${layer})
  torchffi_visible(above ${layer} ${layers})
  add_layer(${layer} "${above}" "${TORCHFFI_SOURCE}/metadata")
endforeach()
torchffi_visible(itself ops ops)
add_layer(ops "${itself}")

set(RUNTIME_SOURCES ${sources} PARENT_SCOPE)
add_library(torchffi SHARED ${sources})
target_include_directories(torchffi INTERFACE
                           $<BUILD_INTERFACE:${TORCHFFI_SOURCE}/abi> $<INSTALL_INTERFACE:include>)
target_link_libraries(torchffi PRIVATE runtime_libraries)
# A call's loops run a few times and its switches have few cases, so vector code, library calls and
# jump tables all cost more than they save.
target_compile_options(torchffi PRIVATE -O3 -fno-tree-vectorize -fno-jump-tables -fno-plt
  -fno-semantic-interposition $<$<C_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>)
# Never unloaded: libtorch and exiting threads hold pointers into it.
target_link_options(torchffi PRIVATE LINKER:-z,nodelete,-z,defs,-Bsymbolic-functions
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(torchffi PROPERTIES
  C_VISIBILITY_PRESET hidden INTERPROCEDURAL_OPTIMIZATION ON VERSION ${TORCHFFI_VERSION} SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

# mimalloc is optional, and is opened at run time: see loader/allocator.c.
find_library(mimalloc NAMES libmimalloc.so.3)
if(mimalloc)
  configure_file("${mimalloc}" "${BRIDGE_FOLDER}/libmimalloc.so" COPYONLY)
endif()

add_subdirectory(bridge)
add_dependencies(torchffi bridge)

file(GLOB command_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(command ${command_sources})
target_include_directories(command SYSTEM PRIVATE ${yaml_INCLUDE_DIRS})
target_compile_definitions(command PRIVATE TORCHFFI_VERSION="${TORCHFFI_VERSION}")
target_link_libraries(command PRIVATE torchffi PkgConfig::jansson "${yaml_archive}" ${CMAKE_DL_LIBS})
set_target_properties(command PROPERTIES
  OUTPUT_NAME torchffi RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

# Where torchgen can't make Declarations.yaml, the command takes it from the dispatcher.
if(NOT TARGET declarations)
  add_custom_command(OUTPUT "${BRIDGE_FOLDER}/Declarations.yaml" DEPENDS command bridge VERBATIM
    COMMAND command declarations > Declarations.yaml
    COMMAND "${CMAKE_COMMAND}" -E copy Declarations.yaml "${BRIDGE_FOLDER}")
  add_custom_target(declarations ALL DEPENDS "${BRIDGE_FOLDER}/Declarations.yaml")
endif()
