/* Prints what one PAPI_read of cycles and instructions costs, by the method of src/bench.rs. */
#include <papi.h>
#include <stdio.h>
#include <time.h>

enum { CALLS = 1000, BATCHES = 20 };

static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static long long fastest_batch(int (*volatile call)(int, long long *), int set, long long *values) {
    long long best = -1;
    for (int batch = 0; batch < BATCHES; batch++) {
        long long start = now();
        for (int index = 0; index < CALLS; index++) call(set, values);
        long long taken = now() - start;
        if (best < 0 || taken < best) best = taken;
    }
    return best;
}

static int nothing(int set, long long *values) {
    (void)set, (void)values;
    return PAPI_OK;
}

int main(void) {
    int set = PAPI_NULL, events[] = {PAPI_TOT_CYC, PAPI_TOT_INS};
    long long values[2] = {0};
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT ||
        PAPI_create_eventset(&set) != PAPI_OK || PAPI_add_events(set, events, 2) != PAPI_OK ||
        PAPI_start(set) != PAPI_OK) {
        fputs("PAPI cannot count cycles and instructions\n", stderr);
        return 1;
    }
    long long cost = fastest_batch(PAPI_read, set, values) - fastest_batch(nothing, set, values);
    printf("%lld\n", (cost + CALLS / 2) / CALLS);
    return values[0] > 0 && values[1] > 0 ? 0 : 1;
}
