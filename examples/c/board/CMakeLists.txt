add_library(board OBJECT board.c)
target_include_directories(board PUBLIC .)
target_link_options(board INTERFACE
    -nostartfiles --specs=rdimon.specs "-T${CMAKE_CURRENT_SOURCE_DIR}/an547.ld"
    LINKER:--gc-sections,--fatal-warnings)
