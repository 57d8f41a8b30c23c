//! A child process that is killed when it is dropped.

use std::process::{Child, Command};

use super::Result;

pub struct Process(pub Child);

impl Process {
    /// Sends the signal of this name, such as `TERM`.
    pub fn signal(&self, name: &str) -> Result<()> {
        let script = format!("kill -{name} {}", self.0.id());
        let is_sent = Command::new("sh").args(["-c", &script]).status()?.success();
        if is_sent { Ok(()) } else { Err(format!("`{script}` has failed").into()) }
    }

    /// Sends SIGKILL, and waits until the process has gone.
    pub fn kill(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
