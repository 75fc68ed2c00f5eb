/* The hooks of Arm's Ethos-U driver.
 *
 * The driver has weak ones, so a linker would never search a library for these. It searches for
 * pmu_npu_attach_hooks, and takes the whole of this file with it. Keep all three together. */

#include "pmu.h"

struct ethosu_driver;
void ethosu_inference_begin(struct ethosu_driver *driver, void *user_arg);
void ethosu_inference_end(struct ethosu_driver *driver, void *user_arg);

pmu_status pmu_npu_attach_hooks(const void *driver, size_t base) {
    return pmu_npu_attach_manual(driver, base);
}

/* A hook has nobody to tell, and the totals show a failure. */
void ethosu_inference_begin(struct ethosu_driver *driver, void *user_arg) {
    (void)user_arg;
    (void)pmu_inference_begin(driver);
}

void ethosu_inference_end(struct ethosu_driver *driver, void *user_arg) {
    (void)user_arg;
    (void)pmu_inference_end(driver);
}
