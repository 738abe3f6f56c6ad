# A script for `cmake -P` that writes the file FATBIN as the C array NAME_fatbin, in FATBIN.h.
file(READ "${FATBIN}" hex HEX)
string(REGEX REPLACE "(................................)" "\\1\n" lines "${hex}")
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${lines}")
file(WRITE "${FATBIN}.h" "/* Made by kcache_embed_fatbin. Pass the array to cuModuleLoadData. */\n"
    "static const unsigned char ${NAME}_fatbin[] __attribute__((aligned(8))) = {\n${bytes}};\n")
