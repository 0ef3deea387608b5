# A program of its own, since it replaces malloc.
add_executable(allocation-tests allocations.c watch.c ../c/support.c)
target_include_directories(allocation-tests PRIVATE ../c)
target_compile_definitions(allocation-tests PRIVATE BUILD_FOLDER="${PROJECT_BINARY_DIR}")
target_link_libraries(allocation-tests PRIVATE torchffi criterion ${CMAKE_DL_LIBS} m)
set_target_properties(allocation-tests PROPERTIES ENABLE_EXPORTS ON)
