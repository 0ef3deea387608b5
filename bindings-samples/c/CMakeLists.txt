# Each sample is one file, and becomes a program in build/samples.
find_package(ZLIB REQUIRED)
file(GLOB samples CONFIGURE_DEPENDS *.c)
foreach(sample IN LISTS samples)
  get_filename_component(name "${sample}" NAME_WE)
  add_executable(${name} "${sample}")
  target_link_libraries(${name} PRIVATE torchffi ZLIB::ZLIB m)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/samples")
endforeach()
