# Run at install time: copies the Abseil and TBB that the module `built` links to into the package, under names of their
# own. The loader gives the first file of a name to all who ask for it, and every version of TBB is libtbb.so.12. So
# under that name, our copy would also serve a library that needs a newer one.
file(GET_RUNTIME_DEPENDENCIES MODULES "${built}" RESOLVED_DEPENDENCIES_VAR libraries
     PRE_INCLUDE_REGEXES "^lib(absl|tbb)" PRE_EXCLUDE_REGEXES ".")
set(package "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/onepass")
file(MAKE_DIRECTORY "${package}/libs")

function(patch)
  execute_process(COMMAND "${patchelf}" ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

set(copies)
set(renamings)
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME old_name)
  string(REPLACE .so -onepass.so name ${old_name})
  set(copy "${package}/libs/${name}")
  file(COPY_FILE "${library}" "${copy}")
  patch(--set-soname ${name} "${copy}")
  patch(--force-rpath --set-rpath $ORIGIN "${copy}")
  list(APPEND copies "${copy}")
  list(APPEND renamings --replace-needed ${old_name} ${name})
endforeach()

cmake_path(GET built FILENAME module)
if(renamings)
  patch(${renamings} "${package}/${module}" ${copies})
endif()
