# The reader of key files, as a list that its fuzzer compiles too.
set(griffin_reader_sources
  ../messages.cpp binary_reader.cpp explain.cpp formats.cpp head.cpp header.cpp input.cpp layout.cpp
  looks.cpp masked.cpp parser.cpp record.cpp row.cpp text.cpp text_reader.cpp values.cpp)
list(TRANSFORM griffin_reader_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
