/* An application that measures its inferences on a simulated NPU: `cargo xtask qemu c`. */
#include <board.h>
#include <pmu.h>
#include <simulated_npu.h>
#include <stdio.h>

enum { INFERENCES = 10, FAULTY_INFERENCE = 3 };

/* A model with an operator on the CPU in the middle, and so two command streams. */
static bool invoke_model(void) {
    if (!npu_invoke(&npu, 0x21000000, 256)) {
        return false;
    }
    wait_for_tick();
    return npu_invoke(&npu, 0x21001000, 128);
}

int main(void) {
    CHECK(pmu_init(&(pmu_config){.clock = system_counter, .clock_hz = COUNTER_HZ}) == PMU_OK);
    CHECK(pmu_npu_attach_hooks(&npu, pmu_model_npu_base()) == PMU_OK);
    CHECK(pmu_regions_count_npu() == PMU_OK);
    start_ticking(pmu_sample);

    FILE *capture = fopen("capture.pmu", "wb");
    CHECK(capture != NULL);
    for (int inference = 0; inference < INFERENCES; inference++) {
        npu_faults_next = inference == FAULTY_INFERENCE;
        pmu_region region;
        CHECK(pmu_region_begin(&region, "model") == PMU_OK);
        CHECK(invoke_model() == (inference != FAULTY_INFERENCE));
        CHECK(pmu_region_end(&region) == PMU_OK);
        CHECK(pmu_drain(write_file, capture) == PMU_OK);
    }
    CHECK(fclose(capture) == 0);
    CHECK(pmu_print_summary(write_file, stdout) == PMU_OK);
    CHECK(pmu_print_regions(write_file, stdout) == PMU_OK);

    pmu_count beats;
    CHECK(pmu_npu_total("AXI0_RD_DATA_BEAT_RECEIVED", &beats) == PMU_OK);
    CHECK(beats.kind == PMU_EXACT && beats.value == npu_truth.read_beats);
    printf("truth %d %lu %lu %lu\n", INFERENCES, npu_truth.streams, npu_truth.active_cycles,
           npu_truth.read_beats);
    return 0;
}
