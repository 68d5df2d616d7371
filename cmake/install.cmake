# What `cmake --install` puts in place: headers, libraries, the program, and the package `griffin`
# for CMake and for pkg-config.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

get_property(libraries GLOBAL PROPERTY GRIFFIN_LIBRARIES)
install(TARGETS ${libraries} EXPORT griffin INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS griffin_c)
install(DIRECTORY include/griffin TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

# All that must be built before installing.
add_custom_target(griffin_installable)
add_dependencies(griffin_installable ${libraries} griffin_c)
if(GRIFFIN_PROGRAM)
  install(TARGETS griffin)
  add_dependencies(griffin_installable griffin)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/griffin)
install(EXPORT griffin NAMESPACE griffin:: FILE griffin-targets.cmake DESTINATION ${package_folder})
configure_file(cmake/griffin-config.cmake.in package/griffin-config.cmake @ONLY)
write_basic_package_version_file(package/griffin-config-version.cmake COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_folder})

# Its paths are relative to itself, so that the installed folder may be moved.
file(RELATIVE_PATH pc_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/griffin.pc.in griffin.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/griffin.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
