include(CMakePackageConfigHelpers)

file(GLOB sources CONFIGURE_DEPENDS *.c)
# Objects apart from the GPU's, so that the tests can run them on a stand-in for it.
add_library(tpcd_library_objects OBJECT ${sources})
target_compile_definitions(tpcd_library_objects PRIVATE TPCD_VERSION="${PROJECT_VERSION}")
target_link_libraries(tpcd_library_objects PUBLIC tpcd_proto)
add_library(tpcd_library SHARED $<TARGET_OBJECTS:tpcd_library_objects>)
target_include_directories(tpcd_library INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_options(tpcd_library PRIVATE LINKER:--as-needed LINKER:--exclude-libs,ALL)
set_target_properties(tpcd_library PROPERTIES OUTPUT_NAME tpcd EXPORT_NAME tpcd
                                              LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Debian's inih has global options, so a copy of our own keeps it apart from a host that sets them.
if(INIH_FOUND AND EXISTS ${INIH_LIBDIR}/libinih.a)
  target_link_libraries(tpcd_library PRIVATE
                        -Wl,--whole-archive ${INIH_LIBDIR}/libinih.a -Wl,--no-whole-archive)
endif()
target_link_libraries(tpcd_library PRIVATE tpcd_proto tpcd_gpu)

# A wheel holds no links, so there the library has one plain name.
if(SKBUILD)
  install(TARGETS tpcd_library LIBRARY DESTINATION tpcd COMPONENT python)
  # What the package reads from the sources in a checkout, it gets as a module when installed.
  set(built ${CMAKE_CURRENT_BINARY_DIR}/_built.py)
  add_custom_target(tpcd_python_facts ALL
                    COMMAND ${Python_EXECUTABLE} -I ${PROJECT_SOURCE_DIR}/python/tpcd/_core.py ${built})
  install(FILES ${built} DESTINATION tpcd COMPONENT python)
  return()
endif()

# The ABI only grows, so its number stays at 1 whatever the release.
set_target_properties(tpcd_library PROPERTIES SOVERSION 1 VERSION 1.${PROJECT_VERSION})
install(TARGETS tpcd_library EXPORT tpcd)
install(FILES tpcd.h TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tpcd)
install(EXPORT tpcd NAMESPACE tpcd:: FILE tpcdConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(tpcdConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tpcdConfigVersion.cmake DESTINATION ${package_folder})

# The file finds the rest from its own place, so that `cmake --install --prefix` holds.
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(tpcd.pc.in tpcd.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tpcd.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
