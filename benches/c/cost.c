/* What the C calls cost on the Cortex-M55. Each line of output is a key and a figure. */
#include <board.h>
#include <pmu.h>
#include <stdio.h>

enum { CALLS = 32000, SYSTICK_PERIOD = 1 << 24 };
enum { ID = 0x000 / 4, CONFIG = 0x028 / 4, PMCR = 0x180 / 4, PMCCNTR = 0x1A0 / 4 };

/* RAM stands in for an Ethos-U55, so that the real memory-mapped back end is what is timed. */
static volatile uint32_t npu[0x400] = {[ID] = 0x10104201, [CONFIG] = 0x1807, [PMCR] = 0x2000};
static volatile uint64_t time_now;
static int driver;

static uint64_t now(void) {
    return time_now;
}

static bool count_bytes(void *total, const void *bytes, size_t length) {
    (void)bytes;
    *(size_t *)total += length;
    return true;
}

static size_t drained(void) {
    size_t total = 0;
    CHECK(pmu_drain(count_bytes, &total) == PMU_OK);
    return total;
}

/* Each instruction takes one nanosecond. */
__attribute__((noipa)) static double instructions(void (*call)(void)) {
    uint32_t start = SYST_CVR;
    for (int index = 0; index < CALLS; index++) {
        call();
    }
    return (start - SYST_CVR) % SYSTICK_PERIOD * 1e9 / CORE_HZ / CALLS;
}

static void nothing(void) {}

static void report(const char *key, void (*call)(void)) {
    /* As in the Rust benchmarks, the call and its return count, and the loop does not. */
    printf("%s %.2f\n", key, instructions(call) - instructions(nothing) + 2);
}

/* Prints how far below this function's stack `call` writes. */
__attribute__((noipa)) static void report_stack(const char *key, void (*call)(void)) {
    enum { WORDS = 4096, PAINT = 0x5C5C5C5C };
    volatile uint32_t *top;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    int used = WORDS;
    for (int word = 1; word <= WORDS; word++) {
        top[-word] = PAINT;
    }
    call();
    while (used > 0 && top[-used] == PAINT) {
        used--;
    }
    CHECK(used < WORDS);
    printf("%s %d\n", key, 4 * used);
}

static void set_up(void) {
    CHECK(pmu_init(&(pmu_config){.clock = now, .clock_hz = CORE_HZ}) == PMU_OK);
    CHECK(pmu_npu_attach_manual(&driver, (size_t)npu) == PMU_OK);
}

/* RAM cannot stop counting, so the stream has no counts. That is the longer path. */
static void stream(void) {
    CHECK(pmu_inference_begin(&driver) == PMU_OK);
    pmu_sample();
    CHECK(pmu_inference_end(&driver) == PMU_OK);
}

static void output(void) {
    size_t total = drained();
    CHECK(pmu_print_summary(count_bytes, &total) == PMU_OK);
    CHECK(pmu_print_regions(count_bytes, &total) == PMU_OK);
}

static void empty_region(void) {
    pmu_region region;
    pmu_region_begin(&region, "empty");
    pmu_region_end(&region);
}

int main(void) {
    SYST_RVR = SYSTICK_PERIOD - 1;
    SYST_CVR = 0;
    SYST_CSR = 5;
    report_stack("c_setup_stack_bytes", set_up);
    report("c_idle_tick_instructions", pmu_sample);

    CHECK(pmu_inference_begin(&driver) == PMU_OK);
    /* RAM does not count by itself, and a PMU that has never counted is reported as silent. */
    npu[PMCCNTR] = 1;
    report("c_sample_instructions", pmu_sample);
    CHECK(drained() > 8000);
    CHECK(pmu_inference_end(&driver) == PMU_OK);

    report_stack("c_hooks_stack_bytes", stream);

    CHECK(pmu_regions_count_npu() == PMU_OK && pmu_task_switch(0) == PMU_OK);
    drained();
    report("c_region_recorded_instructions", empty_region);
    CHECK(drained() > 8000);
    report_stack("c_region_stack_bytes", empty_region);
    CHECK(pmu_regions_record(false) == PMU_OK);
    report("c_region_instructions", empty_region);
    pmu_count count;
    CHECK(pmu_region_total("empty", "CYCLE", &count) == PMU_OK && count.kind == PMU_EXACT);
    report_stack("c_output_stack_bytes", output);
    return 0;
}
