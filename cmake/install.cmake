# `cmake --install` and CPack. The tree can be moved: all in it is found relative to the library,
# except libtorch, which the link lib/torchffi/libtorch points to.
include(CMakePackageConfigHelpers)

install(TARGETS torchffi EXPORT torchffi DESTINATION lib)
install(TARGETS command DESTINATION bin)
install(DIRECTORY abi/ DESTINATION include)
install(DIRECTORY "${BRIDGE_FOLDER}/" DESTINATION lib/torchffi USE_SOURCE_PERMISSIONS
        PATTERN plugins EXCLUDE)
install(FILES LICENSE DESTINATION share/doc/torchffi)
set_target_properties(torchffi PROPERTIES INSTALL_RPATH "$ORIGIN/torchffi")
set_target_properties(command PROPERTIES INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/../lib/torchffi")

# The two shared libraries that the runtime links travel with it, under their sonames.
foreach(soname IN ITEMS libjansson.so.4 libdeflate.so.0)
  find_library(${soname} NAMES ${soname} REQUIRED)
  file(REAL_PATH "${${soname}}" library)
  install(FILES "${library}" DESTINATION lib/torchffi RENAME ${soname})
endforeach()

install(EXPORT torchffi NAMESPACE torchffi:: FILE torchffi-config.cmake DESTINATION lib/cmake/torchffi)
write_basic_package_version_file(torchffi-config-version.cmake VERSION ${TORCHFFI_VERSION}
                                 COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/torchffi-config-version.cmake" DESTINATION lib/cmake/torchffi)

set(headers "\${prefix}/include")
configure_file(cmake/torchffi.pc.in installed/torchffi.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/installed/torchffi.pc" DESTINATION lib/pkgconfig)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_VERSION ${TORCHFFI_VERSION})
set(CPACK_PACKAGE_FILE_NAME torchffi-${TORCHFFI_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
include(CPack)
