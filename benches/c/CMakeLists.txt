cmake_minimum_required(VERSION 3.17)
project(cost C)

add_subdirectory(../../crates/pmu-c pmu)
add_subdirectory(../../examples/c/board board)

add_executable(cost cost.c)
target_link_libraries(cost PRIVATE board pmu::pmu)

foreach(uses NOTHING HOOKS SUMMARY NPU_REGIONS CPU_REGIONS)
    add_executable(flash-${uses} flash.c)
    target_compile_definitions(flash-${uses} PRIVATE USES=${uses})
    target_link_libraries(flash-${uses} PRIVATE board pmu::pmu)
endforeach()
