# ISA-L undoes gzip about three times as fast as zlib, which does it otherwise.
option(RFT_ISAL "Undo gzip with ISA-L, if it is found" ON)
if(RFT_ISAL)
  find_path(ISAL_INCLUDE_DIR isa-l/igzip_lib.h)
  find_library(ISAL_LIBRARY isal)
  if(ISAL_INCLUDE_DIR AND ISAL_LIBRARY)
    set_source_files_properties(src/base/inflate_isal.c src/base/inflate_zlib.c
                                PROPERTIES COMPILE_DEFINITIONS RFT_HAS_ISAL)
    target_include_directories(rooftrace_objects SYSTEM PRIVATE ${ISAL_INCLUDE_DIR})
    target_link_libraries(rooftrace_objects PUBLIC ${ISAL_LIBRARY})
  endif()
endif()
