# released/ holds files of commit 70b8f9b, the release of ABI 1, and must not change. What is built
# here sees those headers alone, and runs on today's library.
include_directories(released)

foreach(source released/demo.c host.c)
  get_filename_component(name ${source} NAME_WE)
  add_executable(released-${name} ${source})
  # By its file, since the target would bring today's headers.
  target_link_libraries(released-${name} PRIVATE $<TARGET_LINKER_FILE:torchffi> m)
  set_target_properties(released-${name} PROPERTIES BUILD_RPATH $<TARGET_FILE_DIR:torchffi>)
  add_dependencies(released-${name} torchffi)
endforeach()

add_library(released-softplus MODULE released/softplus.c)
target_link_libraries(released-softplus PRIVATE m)
set_target_properties(released-softplus PROPERTIES PREFIX "")
