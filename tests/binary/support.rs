//! Runs the binary, either as a command that finishes or as a server on free ports. A server is killed when it
//! is dropped.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use roomcast::{ConnectToken, Event, Reason, UdpClient};
use roomcast_tools::games::arena;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

/// The timeout of every wait. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(40);

pub const SECRET: &str = "correct-horse-battery";
pub const BEARER: &str = "Authorization: Bearer correct-horse-battery";

/// Returns a command that runs the binary without any inherited `ROOMCAST_` environment variables.
pub fn roomcast(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_roomcast"));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("ROOMCAST_")) {
        command.env_remove(name);
    }
    command.args(args).stdin(Stdio::null());
    command
}

#[derive(Debug)]
pub struct Finished {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Finished {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Finished { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// Calls `poll` until it returns a value. Panics after [`PATIENCE`].
#[track_caller]
pub fn eventually<T>(what: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = poll() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A child process that is killed when it is dropped.
pub struct Process(pub Child);

impl Process {
    /// Sends the signal of this name, such as `TERM`.
    pub fn signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.0.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    /// Waits for the process to exit, and returns its exit code.
    pub fn exit_status(&mut self) -> Option<i32> {
        eventually("the process to exit", || self.0.try_wait().unwrap()).code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Reads lines until one starts with `start`.
#[track_caller]
pub fn read_to_line(output: impl Read, start: &str) {
    let mut lines = BufReader::new(output).lines().map_while(Result::ok);
    assert!(lines.any(|line| line.starts_with(start)), "no line starts with {start:?}");
}

pub struct Server {
    /// The UDP address of each event loop.
    pub udp: Vec<SocketAddr>,
    pub http: SocketAddr,
    pub process: Process,
    log: NamedTempFile,
}

impl Server {
    /// Starts `roomcast serve` with these flags. It uses free ports unless the flags name others.
    pub fn start(flags: &[&str]) -> Self {
        Self::start_from(roomcast(&["serve"]).args(flags))
    }

    pub fn start_from(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        command.env("ROOMCAST_LISTEN", "127.0.0.1:0").env("ROOMCAST_HTTP", "127.0.0.1:0");
        let mut process =
            Process(command.stdout(Stdio::piped()).stderr(log.reopen().unwrap()).spawn().unwrap());
        let mut lines = BufReader::new(process.0.stdout.as_mut().unwrap()).lines().map_while(Result::ok);
        let line = lines.find_map(|line| Some(line.split_once("listening ")?.1.to_owned()));
        let line = line.unwrap_or_else(|| panic!("it did not start: {:?}", std::fs::read_to_string(&log)));
        let (udp, http) = line.split_once("http=").unwrap();
        // A replay has no UDP address.
        let udp = udp
            .trim_start_matches("udp=")
            .trim()
            .split_terminator(',')
            .map(|address| address.parse().unwrap())
            .collect();
        let port = http.parse::<SocketAddr>().unwrap().port();
        Self { udp, http: ([127, 0, 0, 1], port).into(), process, log }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.http)
    }

    /// Returns what the server has written to standard error.
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn signal(&self, name: &str) {
        self.process.signal(name);
    }

    pub fn exit_status(&mut self) -> Option<i32> {
        self.process.exit_status()
    }

    /// Makes an HTTP request. `line` has the form `GET /healthz`, and each header has the form `Origin: null`.
    pub fn request(&self, line: &str, headers: &[&str], body: &str) -> Reply {
        let mut head = format!("{line} HTTP/1.1\r\nConnection: close\r\nContent-Length: {}\r\n", body.len());
        if !headers.iter().any(|header| header.starts_with("Host:")) {
            head += &format!("Host: {}\r\n", self.http);
        }
        head.extend(headers.iter().flat_map(|header| [header, "\r\n"]));
        let mut stream = TcpStream::connect(self.http).unwrap();
        stream.write_all(format!("{head}\r\n{body}").as_bytes()).unwrap();
        Reply::read(stream)
    }

    pub fn get(&self, path: &str) -> Reply {
        self.request(&format!("GET {path}"), &[], "")
    }

    pub fn join(&self, room: &str) -> Reply {
        self.request("POST /v1/join", &[], &json!({ "room": room }).to_string())
    }

    pub fn join_any(&self) -> Reply {
        self.request("POST /v1/join", &[], "")
    }

    /// Returns the value of a metric. `series` is its name and labels, as `/metrics` writes them.
    pub fn metric(&self, series: &str) -> f64 {
        // A server without a secret ignores the header.
        let page = self.request("GET /metrics", &[BEARER], "").body;
        let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {series} in {page}")).parse().unwrap()
    }
}

/// Runs `job` for each index in `0..count`, on threads that start at the same time.
pub fn in_parallel<T: Send>(count: usize, job: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let start = &std::sync::Barrier::new(count);
    let job = &job;
    std::thread::scope(|scope| {
        let spawn = |index| {
            scope.spawn(move || {
                start.wait();
                job(index)
            })
        };
        let threads: Vec<_> = (0..count).map(spawn).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub body: String,
}

impl Reply {
    /// Reads until the server closes the connection.
    pub fn read(mut stream: TcpStream) -> Self {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut bytes = Vec::new();
        // A server that leaves some of the request unread resets the connection after its answer.
        let outcome = stream.read_to_end(&mut bytes);
        let text = String::from_utf8_lossy(&bytes);
        let (head, body) = text.split_once("\r\n\r\n").unwrap_or_else(|| panic!("{text:?} {outcome:?}"));
        Self { status: head[9..12].parse().unwrap(), body: body.into() }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("{self:?}"))
    }

    #[track_caller]
    pub fn token(&self) -> ConnectToken {
        assert_eq!(self.status, 200, "{self:?}");
        token(self.json()["token"].as_str().unwrap())
    }

    #[track_caller]
    pub fn room(&self) -> String {
        self.json()["room"].as_str().unwrap_or_else(|| panic!("{self:?}")).into()
    }

    #[track_caller]
    pub fn assert_error(&self, status: u16, code: &str) {
        assert_eq!((self.status, &self.json()["error"]), (status, &json!(code)), "{self:?}");
        assert!(self.json()["message"].as_str().unwrap().contains("; "), "no advice in {self:?}");
    }
}

pub fn token(base64: &str) -> ConnectToken {
    ConnectToken::from_bytes(&BASE64_STANDARD.decode(base64.trim()).unwrap()).unwrap()
}

/// Connects a client of `arena`, and waits until it has entered its room.
#[track_caller]
pub fn enter(token: ConnectToken) -> UdpClient {
    let mut client = UdpClient::connect(arena::SCHEMA, token).unwrap();
    let first = next_event(&mut client, |_| true);
    assert!(matches!(first, Event::Roster(_)), "{first:?}");
    client
}

#[track_caller]
pub fn next_event(client: &mut UdpClient, is_wanted: impl Fn(&Event) -> bool) -> Event {
    eventually("an event", || {
        client.wait(Duration::from_millis(10));
        std::iter::from_fn(|| client.poll_event()).find(&is_wanted)
    })
}

#[track_caller]
pub fn ending(client: &mut UdpClient) -> Reason {
    next_event(client, |event| matches!(event, Event::Disconnected(_)));
    client.ending().unwrap().reason
}

pub fn file(contents: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    file
}

pub fn path(file: &NamedTempFile) -> &str {
    file.path().to_str().unwrap()
}
