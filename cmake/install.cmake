# Installs the library, the headers that onepass.h reaches, and the package that find_package(onepass) reads.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Adds to the list `files` the library files of the given targets and of all that those link to, in the linker's order.
function(onepass_collect_files)
  foreach(item IN LISTS ARGN)
    string(REGEX REPLACE "^\\$<LINK_ONLY:(.*)>$" "\\1" target "${item}")
    if(NOT TARGET "${target}" OR target IN_LIST seen)
      continue()
    endif()
    list(APPEND seen ${target})
    get_target_property(needed ${target} INTERFACE_LINK_LIBRARIES)
    onepass_collect_files(${needed})
    get_target_property(type ${target} TYPE)
    if(NOT type STREQUAL INTERFACE_LIBRARY)
      get_target_property(file ${target} LOCATION)
      list(PREPEND files ${file})
    endif()
  endforeach()
  set(files ${files} PARENT_SCOPE)
  set(seen ${seen} PARENT_SCOPE)
endfunction()

# Abseil's ABI changes with each version, and the names of its targets do not. So the package links to the very files
# that it was built with, whichever version the application has. An Abseil that the application builds is installed
# with it.
get_target_property(abseil_is_installed absl::strings IMPORTED)
if(abseil_is_installed)
  set(files)
  set(seen)
  onepass_collect_files(${abseil})
  foreach(item IN LISTS files)
    target_link_libraries(onepass PRIVATE $<INSTALL_INTERFACE:${item}>)
  endforeach()
else()
  target_link_libraries(onepass PRIVATE ${abseil})
endif()

target_include_directories(onepass PUBLIC $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
install(TARGETS onepass EXPORT onepass)

# Installs a header, and those that it includes. Public headers name each other by relative paths.
function(onepass_install_header header)
  get_property(done DIRECTORY PROPERTY CMAKE_CONFIGURE_DEPENDS)
  if(header IN_LIST done)
    return()
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/onepass/${folder})
  file(STRINGS ${header} lines REGEX "^#include \"")
  foreach(line IN LISTS lines)
    string(REGEX REPLACE "^#include \"([^\"]*)\".*" "\\1" name "${line}")
    cmake_path(APPEND folder ${name} OUTPUT_VARIABLE included)
    cmake_path(NORMAL_PATH included)
    onepass_install_header(${included})
  endforeach()
endfunction()
onepass_install_header(onepass.h)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/onepass)
install(EXPORT onepass NAMESPACE onepass:: FILE onepass-targets.cmake DESTINATION ${package})
write_basic_package_version_file(onepass-config-version.cmake COMPATIBILITY SameMinorVersion)
configure_file(cmake/onepass-config.cmake.in onepass-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/onepass-config.cmake ${PROJECT_BINARY_DIR}/onepass-config-version.cmake
        DESTINATION ${package})

install(DIRECTORY third_party/ DESTINATION ${CMAKE_INSTALL_DATADIR}/licenses/onepass PATTERN include EXCLUDE)
