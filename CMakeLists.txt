cmake_minimum_required(VERSION 3.16)
project(gpuwhy C)

option(GPUWHY_TESTS "Build the unit tests" OFF)
option(GPUWHY_WERROR "Make warnings errors" ON)
option(GPUWHY_SANITIZE "Build all but the preloaded library with ASan and UBSan, and the fuzzers (needs clang)" OFF)
option(GPUWHY_BUNDLE "Build for a package that must not need the C++ runtime" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra $<$<BOOL:${GPUWHY_WERROR}>:-Werror>)
include_directories(src)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(DEPS REQUIRED IMPORTED_TARGET sqlite3 libdw libelf jansson libevent_core libevent_extra ncursesw zlib)

function(sources_of result)
  list(TRANSFORM ARGN REPLACE "(.+)" "src/\\1/*.c")
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${found} PARENT_SCOPE)
endfunction()

sources_of(core base schema knowledge python probe store record model analysis finding rules verdict report live)
add_library(core STATIC ${core})
# Only the demangler is wanted from the C++ runtime: a bundle takes it from the static archive.
target_link_libraries(core PUBLIC PkgConfig::DEPS Threads::Threads $<IF:$<BOOL:${GPUWHY_BUNDLE}>,supc++,stdc++> m
  ${CMAKE_DL_LIBS})
include(cmake/assets.cmake OPTIONAL)

sources_of(cli cli)
add_executable(gpuwhy ${cli})
target_link_libraries(gpuwhy core)
# Slim containers describe no terminals, so `top` carries the description of one.
find_program(INFOCMP infocmp NO_CMAKE_FIND_ROOT_PATH)
execute_process(COMMAND ${INFOCMP} -0 -q -Q2 xterm OUTPUT_VARIABLE xterm ERROR_QUIET)
string(REGEX MATCH "b64:[^\n]*" xterm "${xterm}")
set_source_files_properties(src/cli/top/screen.c PROPERTIES COMPILE_DEFINITIONS "XTERM_DESCRIPTION=\"${xterm}\"")

sources_of(preload preload python)
add_library(preload SHARED ${preload})
set_target_properties(preload PROPERTIES OUTPUT_NAME gpuwhy C_VISIBILITY_PRESET hidden)
target_compile_options(preload PRIVATE -fasynchronous-unwind-tables -U_FORTIFY_SOURCE)
target_link_options(preload PRIVATE -static-libgcc
  LINKER:--exclude-libs,ALL LINKER:-z,now LINKER:-z,nodelete LINKER:--as-needed
  LINKER:--version-script=${CMAKE_SOURCE_DIR}/src/preload/exports.map)
target_link_libraries(preload Threads::Threads ${CMAKE_DL_LIBS})

include(cmake/install.cmake)

if(GPUWHY_TESTS)
  enable_testing()
  include(cmake/tests.cmake)
endif()
