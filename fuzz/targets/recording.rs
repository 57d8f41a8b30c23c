#![no_main]

#[global_allocator]
static HEAP: cap::Cap<std::alloc::System> = cap::Cap::new(std::alloc::System, 64 << 20);

libfuzzer_sys::fuzz_target!(|input: &[u8]| roomcast::internals::fuzz::recording(input));
