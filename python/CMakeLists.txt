find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

set(CMAKE_UNITY_BUILD OFF)  # Apart, the files compile in parallel.
file(GLOB sources CONFIGURE_DEPENDS bindings/*.cc)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_core PRIVATE onepass onepass_internal)

# A RUNPATH would hide the interpreter's RPATH, and so load the system's libstdc++ in place of conda's newer one.
target_link_options(_core PRIVATE LINKER:--disable-new-dtags LINKER:--exclude-libs,ALL LINKER:--as-needed)

# The wheel carries its own Abseil and TBB.
set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/libs)
install(TARGETS _core LIBRARY DESTINATION onepass)
find_program(PATCHELF patchelf REQUIRED NO_CACHE)  # pip installs it in a folder that lasts for one build.
install(CODE "set(built \"$<TARGET_FILE:_core>\")\nset(patchelf \"${PATCHELF}\")")
install(SCRIPT bundle_libraries.cmake)
