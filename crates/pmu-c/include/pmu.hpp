// pmu.h, and a region that ends with its scope.
#ifndef PMU_C_PMU_HPP
#define PMU_C_PMU_HPP

#include "pmu.h"

namespace pmu {

/// Counts the region `name`, which never changes, until it is destroyed.
class Region {
  public:
    explicit Region(const char *name) noexcept : status_(pmu_region_begin(&region_, name)) {}
    ~Region() { pmu_region_end(&region_); }
    Region(const Region &) = delete;
    Region &operator=(const Region &) = delete;

    /// Whether the region was entered.
    pmu_status status() const noexcept { return status_; }

  private:
    pmu_region region_;
    pmu_status status_;
};

} // namespace pmu

#endif
