# A script for `cmake -P` that embeds the files in FOLDER in the C file OUTPUT. That file defines
# the table that client/files/std_headers.h declares. PROCESSOR replaces each @PROCESSOR@.
cmake_policy(VERSION 3.21)
file(GLOB_RECURSE names RELATIVE ${FOLDER} ${FOLDER}/*)
list(FILTER names EXCLUDE REGEX "^\\.")
list(SORT names)

set(code "#include \"client/files/std_headers.h\"\n")
set(rows "")
set(index 0)
foreach(name ${names})
    file(READ ${FOLDER}/${name} text)
    string(REPLACE @PROCESSOR@ ${PROCESSOR} text "${text}")
    string(HEX "${text}" hex)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
    string(APPEND code "static const unsigned char text_${index}[] = {${bytes}};\n")
    string(APPEND rows "    {\"${name}\", text_${index}, sizeof text_${index}},\n")
    math(EXPR index "${index} + 1")
endforeach()
file(WRITE ${OUTPUT} "${code}struct standard_header standard_headers[] = {\n${rows}};\n"
    "const size_t standard_header_count = ${index};\n")
