/* The hooks of an application that has its own. */
#include <board.h>
#include <npu_driver.h>
#include <pmu.h>

void ethosu_inference_begin(struct ethosu_driver *driver, void *user_arg) {
    (void)user_arg;
    CHECK(pmu_inference_begin(driver) == PMU_OK);
}

void ethosu_inference_end(struct ethosu_driver *driver, void *user_arg) {
    (void)user_arg;
    CHECK(pmu_inference_end(driver) == PMU_OK);
}
