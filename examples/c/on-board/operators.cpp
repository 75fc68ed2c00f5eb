// Both adapters, called as their frameworks call them: `cargo xtask sim operators`.
#include <board.h>
#include <board_npu.h>
#include <pmu_executorch.hpp>
#include <pmu_tflm.hpp>
#include <stdio.h>

static void kernel() {
    spin(10000);
}

static void run_as_tflm(tflite::MicroProfilerInterface &profiler) {
    const auto run = [&](const char *name, void (*work)()) {
        const uint32_t handle = profiler.BeginEvent(name);
        work();
        profiler.EndEvent(handle);
    };
    run("QUANTIZE", kernel);
    run("ethos-u", run_stream);
    run("SOFTMAX", kernel);
}

static void run_as_executorch(executorch::runtime::EventTracer &tracer) {
    const auto run = [&](const char *step, const char *name, void (*work)()) {
        // A name need not outlast its call.
        char passing[64];
        snprintf(passing, sizeof passing, "%s", name);
        const auto outer = tracer.start_profiling(step);
        const auto inner = tracer.start_profiling(passing);
        work();
        tracer.end_profiling(inner);
        tracer.end_profiling(outer);
    };
    const auto method = tracer.start_profiling("Method::execute");
    run("OPERATOR_CALL", "native_call_add.out", kernel);
    run("DELEGATE_CALL", "EthosUBackend::execute()", run_stream);
    run("OPERATOR_CALL", "native_call_mul.out", kernel);
    tracer.end_profiling(method);
}

static uint64_t cycles_in_methods() {
    pmu_count count;
    CHECK(pmu_region_total("Method::execute", "CPU_CYCLES", &count) == PMU_OK);
    CHECK(count.kind == PMU_EXACT);
    return count.value;
}

// A method that returns an error never ends its event.
static void fail_as_executorch(pmu::ExecuTorchTracer &tracer) {
    // More than can be open at once.
    for (int failure = 0; failure < 10; failure++) {
        tracer.start_profiling("Method::execute", -1, 0);
    }
    const uint64_t before = cycles_in_methods();

    // A method inside a delegate's call does not end the one outside.
    const auto call = tracer.start_profiling("DELEGATE_CALL", -1, 0);
    tracer.end_profiling(tracer.start_profiling("Method::execute", -1, 0));
    tracer.end_profiling(call);
    kernel();
    tracer.end_failed_method();
    CHECK(cycles_in_methods() > before + 20000);
}

int main() {
    pmu_config config{};
    config.clock = system_counter;
    config.clock_hz = COUNTER_HZ;
    CHECK(pmu_init(&config) == PMU_OK);

    pmu::TflmProfiler early;
    early.EndEvent(early.BeginEvent("before set-up"));
    CHECK(early.status() == PMU_ERROR_NOT_READY);

    CHECK(pmu_npu_attach_beside(&npu, NPU_BASE) == PMU_OK);
    CHECK(pmu_regions_count_cycles(CORE_HZ) == PMU_OK);
    CHECK(pmu_regions_add_npu() == PMU_OK);
    pmu::TflmProfiler profiler;
    pmu::ExecuTorchTracer tracer;
    for (int inference = 0; inference < 3; inference++) {
        run_as_tflm(profiler);
        run_as_executorch(tracer);
    }
    fail_as_executorch(tracer);
    CHECK(profiler.status() == PMU_OK && tracer.status() == PMU_OK);
    CHECK(pmu_print_regions(write_file, stdout) == PMU_OK);
    return 0;
}
