#include "simulated_npu.h"

#include <board.h>
#include <pmu.h>

enum { BYTES_PER_TICK = 64, CYCLES_PER_TICK = 500000 };

bool npu_faults_next;
struct npu_truth npu_truth;

static void write(size_t offset, uint32_t value) {
    CHECK(pmu_model_npu_write(offset, value) == PMU_OK);
}

static bool execute(uint32_t bytes) {
    npu_truth.streams++;
    for (uint32_t done = 0; done < bytes; done += BYTES_PER_TICK) {
        unsigned long beats = 70000 + 13 * done + npu_truth.streams;
        CHECK(pmu_model_npu_run(CYCLES_PER_TICK, "AXI0_RD_DATA_BEAT_RECEIVED", beats) == PMU_OK);
        npu_truth.active_cycles += CYCLES_PER_TICK;
        npu_truth.read_beats += beats;
        wait_for_tick();
        if (npu_faults_next) {
            npu_faults_next = false;
            return false;
        }
    }
    pmu_model_npu_finish();
    return true;
}

struct ethosu_driver npu = {write, execute};
