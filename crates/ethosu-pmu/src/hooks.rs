//! The hooks of Arm's C driver, for Rust firmware.

/// Defines `ethosu_inference_begin` and `ethosu_inference_end`, in place of the weak ones in Arm's
/// driver, to call `begin()` and `end()` on a `static` such as `pmu_profile::Inferences`.
///
/// Use it in the binary crate. A linker always takes that crate's code, whereas it takes nothing
/// from a static library for a symbol that already has a weak definition.
///
/// The hooks run for every NPU that the driver has. With several, write your own, and choose by
/// their first argument.
#[macro_export]
macro_rules! inference_hooks {
    ($inferences:expr) => {
        const _: () = {
            use ::core::ffi::c_void;

            // A hook has nobody to tell, and the totals show a failure.
            #[unsafe(no_mangle)]
            extern "C" fn ethosu_inference_begin(_driver: *mut c_void, _user: *mut c_void) {
                let _ = $inferences.begin();
            }

            #[unsafe(no_mangle)]
            extern "C" fn ethosu_inference_end(_driver: *mut c_void, _user: *mut c_void) {
                let _ = $inferences.end();
            }
        };
    };
}
