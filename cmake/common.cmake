# What the whole project and a bridge built on its own both need.
set(TORCHFFI_VERSION 0.1.0)
get_filename_component(TORCHFFI_SOURCE "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)

# Sets `variable` to an include folder in which only these folders of runtime/ can be seen.
function(torchffi_visible variable name)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/visible-to-${name}")
  file(MAKE_DIRECTORY "${folder}")
  foreach(layer IN LISTS ARGN)
    file(CREATE_LINK "${TORCHFFI_SOURCE}/runtime/${layer}" "${folder}/${layer}" SYMBOLIC)
  endforeach()
  set(${variable} "${folder}" PARENT_SCOPE)
endfunction()

option(TORCHFFI_WERROR "Treat compiler warnings as errors" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2 -g -DNDEBUG")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers
                    $<$<BOOL:${TORCHFFI_WERROR}>:-Werror>)
