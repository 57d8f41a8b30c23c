//! Runs a real PostgreSQL on loopback, in a temporary folder. It needs `initdb` on the path or in Debian's place for it, and
//! the crate `tempfile`. Other crates include this file with `#[path]`.
#![allow(dead_code, reason = "each includer uses a part")]

use std::fs::File;
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub const PASSWORD: &str = "hush-hush";

/// The server is stopped when this is dropped.
pub struct Postgres {
    pub address: SocketAddr,
    process: Option<Child>,
    folder: TempDir,
    /// PostgreSQL refuses to run as root, so root runs it as `nobody`.
    is_root: bool,
}

impl Postgres {
    pub fn start() -> Self {
        let mut postgres = Self::create_in(&std::env::temp_dir());
        postgres.run(&[]);
        postgres
    }

    /// Creates the files of a server in a new folder inside `parent`.
    pub fn create_in(parent: &Path) -> Self {
        let is_root = Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n");
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let postgres =
            Self { address, process: None, folder: tempfile::tempdir_in(parent).unwrap(), is_root };
        std::fs::write(postgres.folder().join("password"), PASSWORD).unwrap();
        postgres.own_folder();
        let flags = "-D data -U roomcast --pwfile=password -A scram-sha-256 -E UTF8 --locale=C --no-sync --wal-segsize=1";
        let output = postgres.command("initdb").args(flags.split(' ')).output().expect("install PostgreSQL");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        postgres
    }

    /// Starts the server with settings such as `ssl=on`, and waits until it is ready.
    pub fn run(&mut self, settings: &[&str]) {
        self.own_folder();
        let log = self.folder().join("log");
        let mut command = self.command("postgres");
        command.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &self.address.port().to_string()]);
        command.args(["shared_buffers=16MB"].iter().chain(settings).map(|setting| format!("--{setting}")));
        let process = self.process.insert(command.stderr(File::create(&log).unwrap()).spawn().unwrap());
        let deadline = Instant::now() + Duration::from_secs(60);
        let read_log = || std::fs::read_to_string(&log).unwrap();
        while !read_log().contains("ready to accept connections") {
            assert!(process.try_wait().unwrap().is_none() && Instant::now() < deadline, "{}", read_log());
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// The folder that holds `data`. Files that are put here before [`run`](Self::run) are readable by the server.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn url(&self) -> String {
        Self::url_at(self.address)
    }

    /// Returns the URL for reaching the server through a relay at this address.
    pub fn url_at(address: SocketAddr) -> String {
        format!("postgres://roomcast:{PASSWORD}@{address}/postgres")
    }

    /// Freezes the server and all its connections.
    pub fn pause(&self) {
        self.signal_all("STOP");
    }

    pub fn resume(&self) {
        self.signal_all("CONT");
    }

    /// Stops the server without a checkpoint, so that the next [`run`](Self::run) recovers as after a crash.
    pub fn crash(&mut self) {
        self.stop_with("QUIT");
    }

    /// Stops the server, after it has written everything to its tables.
    pub fn stop(&mut self) {
        self.stop_with("INT");
    }

    fn stop_with(&mut self, name: &str) {
        self.resume();
        if let Some(mut process) = self.process.take() {
            signal(name, &process.id().to_string());
            let _ = process.wait();
        }
    }

    /// Each connection is a child of the server's first process.
    fn signal_all(&self, name: &str) {
        let Some(parent) = self.process.as_ref().map(|process| process.id().to_string()) else { return };
        signal(name, &parent);
        let children = Command::new("pgrep").args(["-P", &parent]).output().expect("install pgrep");
        signal(name, &String::from_utf8_lossy(&children.stdout).replace('\n', " "));
    }

    fn own_folder(&self) {
        if self.is_root {
            assert!(
                Command::new("chown")
                    .args(["-R", "65534:65534"])
                    .arg(self.folder())
                    .status()
                    .unwrap()
                    .success()
            );
        }
    }

    fn command(&self, program: &str) -> Command {
        let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let in_debian =
            versions.map(|version| version.path().join("bin").join(program)).filter(|it| it.exists());
        let mut command = Command::new(in_debian.max().unwrap_or(PathBuf::from(program)));
        command.current_dir(self.folder()).stdin(Stdio::null());
        #[cfg(unix)]
        if self.is_root {
            use std::os::unix::process::CommandExt;
            command.uid(65534).gid(65534);
        }
        command
    }
}

/// A connection may have ended meanwhile, so a failure is ignored.
fn signal(name: &str, processes: &str) {
    let _ = Command::new("sh").args(["-c", &format!("kill -{name} {processes} 2>/dev/null")]).status();
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}
