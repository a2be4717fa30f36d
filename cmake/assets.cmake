# Embeds the findings' pages and the HTML report's style and script in the program; src/report/assets.h declares them.
# Included, this file adds the build step. That step runs this same file as a script, which writes the C source.

if(NOT CMAKE_SCRIPT_MODE_FILE)
  file(GLOB assets CONFIGURE_DEPENDS src/rules/*/*.md src/report/html/*.css src/report/html/*.js)
  string(REPLACE ";" "|" asset_list "${assets}")
  add_custom_command(
    OUTPUT assets.c
    COMMAND ${CMAKE_COMMAND} -DFILES=${asset_list} -DOUTPUT=assets.c -P ${CMAKE_CURRENT_LIST_FILE}
    DEPENDS ${assets} ${CMAKE_CURRENT_LIST_FILE}
    VERBATIM)
  target_sources(core PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/assets.c)
  return()
endif()

string(REPLACE "|" ";" files "${FILES}")
set(source "#include \"report/assets.h\"\n\nconst struct asset ASSETS[] = {\n")
foreach(file ${files})
  get_filename_component(name "${file}" NAME)
  file(READ "${file}" bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND source "    {\"${name}\", \"${bytes}\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "${source}    {0},\n};\n")
