//! Borrowed memory, as it crosses the ABI.

use std::borrow::Cow;

/// Bytes that the caller keeps valid and unchanged for the length of a call. Text is UTF-8.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Bytes {
    start: *const u8,
    length: usize,
}

impl Bytes {
    /// The caller must keep `bytes` alive for as long as the result is used.
    pub fn new(bytes: &[u8]) -> Self {
        Self { start: bytes.as_ptr(), length: bytes.len() }
    }

    /// Views a list as its bytes. C# views them as a list of the same type.
    pub fn of_items<T: Copy>(items: &[T]) -> Self {
        Self { start: items.as_ptr().cast(), length: size_of_val(items) }
    }

    pub fn get(&self) -> &[u8] {
        // SAFETY: every bit pattern is a valid `u8`.
        unsafe { self.items() }
    }

    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.get())
    }

    /// # Safety
    /// The bytes must be an aligned array of valid `T`s.
    pub unsafe fn items<T>(&self) -> &[T] {
        // C# pins an empty span as a null pointer.
        if self.length == 0 {
            return &[];
        }
        // SAFETY: the type's contract keeps the memory valid, and the caller's contract makes it a `[T]`.
        unsafe { std::slice::from_raw_parts(self.start.cast(), self.length / size_of::<T>()) }
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Self::new(&[])
    }
}
