//! The macro that defines a fuzz target.

/// Defines a fuzz target that runs the named function of `roomcast_fuzz_harness`. The target fails if the heap
/// exceeds `heap_mib` MiB.
#[macro_export]
macro_rules! target {
    ($body:ident, heap_mib: $mib:literal) => {
        #[global_allocator]
        static HEAP: cap::Cap<std::alloc::System> = cap::Cap::new(std::alloc::System, $mib << 20);

        /// Replaces the C library's function, from which `HashMap` takes its keys. With random keys, the same input
        /// would have a different coverage in each process, and a seeded run could not be repeated.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn getrandom(buffer: *mut u8, len: usize, _flags: u32) -> isize {
            // SAFETY: The caller passes `len` writable bytes.
            unsafe { buffer.write_bytes(7, len) };
            len as isize
        }

        libfuzzer_sys::fuzz_target!(
            init: {
                // A backtrace needs more memory than the limit allows, and the process hangs if an allocation fails
                // while it prints one.
                let report = std::panic::take_hook();
                std::panic::set_hook(Box::new(move |panic| {
                    let _ = HEAP.set_limit(usize::MAX);
                    report(panic);
                }));
            },
            |input: &[u8]| roomcast_fuzz_harness::$body(input)
        );
    };
}
