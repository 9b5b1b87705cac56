# Script mode: writes OUTPUT, a C file that defines the NUL-terminated bytes of INPUT as SYMBOL and
# their number as SYMBOL_size.
file(READ "${INPUT}" hex HEX)
string(REGEX REPLACE "(................................................................)" "\\1\n"
                     hex "${hex}")
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${hex}")
file(
  WRITE "${OUTPUT}"
  "#include <stddef.h>\n"
  "const unsigned char ${SYMBOL}[] = {\n${bytes}0};\n"
  "const size_t ${SYMBOL}_size = sizeof ${SYMBOL} - 1;\n")
