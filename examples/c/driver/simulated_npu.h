/* The stand-in driver on the library's simulated Ethos-U55. */
#ifndef SIMULATED_NPU_H
#define SIMULATED_NPU_H

#include "npu_driver.h"

#ifdef __cplusplus
extern "C" {
#endif

extern struct ethosu_driver npu;

/* Makes the next command stream stop after its first tick. */
extern bool npu_faults_next;

/* What the streams have done, kept apart from any counter. */
extern struct npu_truth {
    unsigned long streams, active_cycles, read_beats;
} npu_truth;

#ifdef __cplusplus
}
#endif

#endif
