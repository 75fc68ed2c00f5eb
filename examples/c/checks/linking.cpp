// Runs two command streams from C++, and prints what the hooks that were linked saw of them.
#include <board.h>
#include <pmu.hpp>
#include <simulated_npu.h>
#include <stdio.h>

int main() {
    pmu_config config{};
    config.clock = system_counter;
    config.clock_hz = COUNTER_HZ;
    CHECK(pmu_init(&config) == PMU_OK);

    // QEMU has none of the real devices, and each must be refused and not read as zero.
    CHECK(ATTACH(&npu, NPU_BASE) == PMU_ERROR_ABSENT);
    CHECK(pmu_regions_count_cpu(CORE_HZ, nullptr, 0) == PMU_ERROR_ABSENT);
    CHECK(pmu_regions_count_cycles(CORE_HZ) == PMU_ERROR_ABSENT);

    CHECK(ATTACH(&npu, pmu_model_npu_base()) == PMU_OK);
    pmu_model_replace_cpu();
    const char *const events[] = {"INST_RETIRED"};
    CHECK(pmu_regions_count_cpu(CORE_HZ, events, 1) == PMU_OK);
    start_ticking(pmu_sample);
    {
        pmu::Region region("model");
        CHECK(region.status() == PMU_OK);
        CHECK(npu_invoke(&npu, 0x21000000, 64));
        pmu_model_cpu_run(9000, 7000);
        CHECK(npu_invoke(&npu, 0x21001000, 64));
    }
    pmu_count count;
    CHECK(pmu_region_total("model", "INST_RETIRED", &count) == PMU_OK);
    CHECK(count.kind == PMU_EXACT && count.value == 7000);
    if (pmu_npu_total("NPU_ACTIVE", &count) == PMU_OK) {
        CHECK(count.kind == PMU_EXACT && count.value == npu_truth.active_cycles);
    }
    CHECK(pmu_print_summary(write_file, stdout) == PMU_OK);
    CHECK(pmu_print_regions(write_file, stdout) == PMU_OK);
    return 0;
}
