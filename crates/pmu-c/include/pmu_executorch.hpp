// Makes each operator that ExecuTorch runs a region. Build ExecuTorch with ET_EVENT_TRACER_ENABLED.
#ifndef PMU_C_PMU_EXECUTORCH_HPP
#define PMU_C_PMU_EXECUTORCH_HPP

#include <executorch/runtime/core/event_tracer.h>
#include <string.h>

#include "pmu.hpp"

namespace pmu {

namespace detail {
namespace et = ::executorch::runtime;
using Tensor = ::executorch::aten::Tensor;
} // namespace detail

/// Give it to `load_method`, and make it `static`: it holds the names of its regions.
///
/// An inference is the region Method::execute. Inside it, a kernel has its own name, such as
/// add.out, and a delegate's call has the name that the constructor is given.
class ExecuTorchTracer final : public detail::et::EventTracer {
    using Entry = detail::et::EventTracerEntry;
    using Index = detail::et::DelegateDebugIntId;
    using Logged = detail::et::Result<bool>;

  public:
    /// `pmu report` knows the NPU's calls by the default name.
    explicit ExecuTorchTracer(const char *delegate = "ethos-u") noexcept : delegate_(delegate) {}

    Entry start_profiling(const char *name, detail::et::ChainID, detail::et::DebugHandle) override {
        if (name != nullptr && strcmp(name, "Method::execute") == 0) {
            return entry(begin_method());
        }
        const char *region = name != nullptr ? region_for(name) : nullptr;
        return entry(region != nullptr ? open_.begin(region) : detail::OpenRegions::NONE);
    }

    void end_profiling(Entry entry) override { end(static_cast<uint32_t>(entry.event_id)); }

    /// Call it when `execute` returns an error, since ExecuTorch does not then end Method::execute.
    /// Otherwise that call lasts until the next one begins. After a success it does nothing.
    void end_failed_method() noexcept {
        if (open_.is_alone(method_)) {
            end(method_);
        }
    }

    /// The first failure, as when regions were not set up.
    pmu_status status() const noexcept { return open_.status(); }

    // What follows is of use only to a tracer that writes an ETDump.
    Entry start_profiling_delegate(const char *, Index) override {
        return entry(detail::OpenRegions::NONE);
    }
    void end_profiling_delegate(Entry, const void *, size_t) override {}
    void log_profiling_delegate(const char *, Index, et_timestamp_t, et_timestamp_t, const void *,
                                size_t) override {}
    void create_event_block(const char *) override {}
    void track_allocation(detail::et::AllocatorID, size_t) override {}
    detail::et::AllocatorID track_allocator(const char *) override { return 0; }
    Logged log_evalue(const detail::et::EValue &, detail::et::LoggedEValueType) override {
        return false;
    }
    Logged log_intermediate_output_delegate(const char *, Index, const detail::Tensor &) override {
        return false;
    }
    Logged log_intermediate_output_delegate(const char *, Index,
                                            detail::et::ArrayRef<detail::Tensor>) override {
        return false;
    }
    Logged log_intermediate_output_delegate(const char *, Index, const int &) override {
        return false;
    }
    Logged log_intermediate_output_delegate(const char *, Index, const bool &) override {
        return false;
    }
    Logged log_intermediate_output_delegate(const char *, Index, const double &) override {
        return false;
    }
    void set_delegation_intermediate_output_filter(detail::et::EventTracerFilterBase *) override {}

    /// So that firmware needs no heap.
    static void operator delete(void *) noexcept {}

  private:
    static Entry entry(uint32_t handle) noexcept {
        Entry entry{};
        entry.event_id = handle;
        return entry;
    }

    /// A method that a kernel or a delegate runs is inside another, which has not failed.
    uint32_t begin_method() noexcept {
        end_failed_method();
        const uint32_t handle = open_.begin("Method::execute");
        method_ = open_.is_alone(handle) ? handle : method_;
        return handle;
    }

    void end(uint32_t handle) noexcept {
        open_.end(handle);
        if (handle == method_) {
            method_ = detail::OpenRegions::NONE;
        }
    }

    /// Null for the interpreter's own steps, and for the parts of a delegate's call.
    const char *region_for(const char *event) noexcept {
        static const char kernel[] = "native_call_";
        if (strncmp(event, kernel, sizeof kernel - 1) == 0) {
            return keep(event + sizeof kernel - 1);
        }
        return strcmp(event, "DELEGATE_CALL") == 0 ? delegate_ : nullptr;
    }

    /// A copy of `name` that never changes, since ExecuTorch does not promise that of its own.
    const char *keep(const char *name) noexcept {
        char *kept = names_;
        for (; *kept != '\0'; kept += strlen(kept) + 1) {
            if (strcmp(kept, name) == 0) {
                return kept;
            }
        }
        const size_t bytes = strlen(name) + 1;
        // One more null must follow, to end the list.
        if (bytes >= static_cast<size_t>(names_ + sizeof names_ - kept)) {
            return "(other kernels)";
        }
        return static_cast<char *>(memcpy(kept, name, bytes));
    }

    const char *delegate_;
    detail::OpenRegions open_;
    /// The outermost Method::execute, while it is open.
    uint32_t method_ = detail::OpenRegions::NONE;
    char names_[512] = {};
};

} // namespace pmu

#endif
