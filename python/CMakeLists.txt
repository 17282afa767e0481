find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

set(CMAKE_UNITY_BUILD OFF)  # Apart, the files compile in parallel.
file(GLOB sources CONFIGURE_DEPENDS bindings/*.cc)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_core PRIVATE onepass onepass_internal)

# The wheel carries its own Abseil and TBB. An RPATH, unlike a RUNPATH, also finds them for each other.
target_link_options(_core PRIVATE LINKER:--disable-new-dtags LINKER:--exclude-libs,ALL LINKER:--as-needed)
set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/libs)
install(TARGETS _core RUNTIME_DEPENDENCY_SET bundled LIBRARY DESTINATION onepass)
install(RUNTIME_DEPENDENCY_SET bundled PRE_INCLUDE_REGEXES "^lib(absl|tbb)" PRE_EXCLUDE_REGEXES "."
        LIBRARY DESTINATION onepass/libs)
