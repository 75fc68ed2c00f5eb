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

namespace detail {

/// The regions that a framework has open in one task, each known by a number.
class OpenRegions {
  public:
    enum : uint32_t { MOST = 32, NONE = UINT32_MAX };

    uint32_t begin(const char *name) noexcept {
        uint32_t handle = 0;
        while (handle < MOST && (open_ >> handle & 1U) != 0) {
            handle++;
        }
        if (!note(handle < MOST ? pmu_region_begin(&regions_[handle], name) : PMU_ERROR_HANDLE)) {
            return NONE;
        }
        open_ |= 1U << handle;
        return handle;
    }

    void end(uint32_t handle) noexcept {
        if (handle < MOST) {
            note(pmu_region_end(&regions_[handle]));
            open_ &= ~(1U << handle);
        }
    }

    /// Whether `handle` is open, and no other is.
    bool is_alone(uint32_t handle) const noexcept { return handle < MOST && open_ == 1U << handle; }

    pmu_status status() const noexcept { return status_; }

  private:
    bool note(pmu_status status) noexcept {
        status_ = status_ == PMU_OK ? status : status_;
        return status == PMU_OK;
    }

    pmu_region regions_[MOST] = {};
    uint32_t open_ = 0;
    pmu_status status_ = PMU_OK;
};

} // namespace detail
} // namespace pmu

#endif
