# Installs the library, the headers that onepass.h reaches, and the package that find_package(onepass) reads.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

target_include_directories(onepass PUBLIC $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
install(TARGETS onepass EXPORT onepass)

file(GLOB api CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ops/*.h)
foreach(header onepass.h ${api} ops/interop/dlpack.h ops/objects/operators.h ops/objects/reducer.h ops/objects/targets.h
               ops/trace/replay.h device/cuda.h engine/report.h rewrite/layout/register_tensor.h
               uop/device.h uop/dtype.h uop/error.h uop/layout.h)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/onepass/${folder})
endforeach()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/onepass)
install(EXPORT onepass NAMESPACE onepass:: FILE onepass-targets.cmake DESTINATION ${package})
write_basic_package_version_file(onepass-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/onepass-config.cmake ${PROJECT_BINARY_DIR}/onepass-config-version.cmake DESTINATION ${package})
