cmake_minimum_required(VERSION 3.17)
project(example C)

# QEMU has no NPU. Leave this out on a board.
set(PMU_MODEL ON CACHE BOOL "")
add_subdirectory(../../crates/pmu-c pmu)
add_subdirectory(board)

add_library(npu_driver STATIC driver/npu_driver.c)
target_include_directories(npu_driver PUBLIC driver)
add_library(simulated_npu STATIC driver/simulated_npu.c)
target_link_libraries(simulated_npu PUBLIC npu_driver PRIVATE board pmu::pmu)

add_executable(example main.c)
target_link_libraries(example PRIVATE board simulated_npu pmu::pmu)

add_subdirectory(checks)
