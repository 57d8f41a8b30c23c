//! One buffer for each thread, which holds the variable-sized result of the last call in either direction: the text of
//! an error, the output of a job or a migration, or a game's saved state.

use std::cell::RefCell;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::types::Bytes;

thread_local! {
    static REPLY: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_set_reply(bytes: Bytes) {
    REPLY.with_borrow_mut(|reply| bytes.get().clone_into(reply));
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_reply() -> Bytes {
    REPLY.with_borrow(|reply| Bytes::new(reply))
}

/// Reads the reply, and keeps its buffer, so that the next reply need not allocate.
pub fn read(reader: impl FnOnce(&[u8])) {
    REPLY.with_borrow(|reply| reader(reply));
}

pub fn take() -> Vec<u8> {
    REPLY.take()
}

pub fn take_text() -> String {
    String::from_utf8_lossy(&take()).into()
}

/// Returns the value, or stores the error's text as the reply.
pub fn or_error<T>(result: Result<T, impl Display>) -> Option<T> {
    result.map_err(|error| REPLY.set(error.to_string().into())).ok()
}

/// Like [`or_error`], and a panic's message is an error too. A panic that reached C# would end the process.
pub fn or_panic<T, E: Display>(run: impl FnOnce() -> Result<T, E>) -> Option<T> {
    let ran = catch_unwind(AssertUnwindSafe(run)).map_err(|panic| {
        let text = panic.downcast_ref::<&str>().map(|text| text.to_string());
        text.or_else(|| panic.downcast_ref::<String>().cloned()).unwrap_or_default()
    });
    or_error(ran).and_then(or_error)
}
