/* What the code in docs/c.md takes an application to have already. */
#include <pmu.h>
#include <stdio.h>

#include "../board/board.h"
#include "../driver/npu_driver.h"

extern struct ethosu_driver ethosu_drv;
void run_model(void);
