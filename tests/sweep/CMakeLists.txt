add_executable(sweep sweep.c arguments.c)
target_link_libraries(sweep PRIVATE torchffi probe ${CMAKE_DL_LIBS})
