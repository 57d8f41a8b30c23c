//! A TCP proxy on loopback, with which a trial cuts a server off from a service.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LinkState {
    Up,
    /// Data is held, and is delivered when the link is up again. This is how a network partition looks to TCP.
    Stalled,
    /// Data is dropped, and its connection is closed.
    Down,
}

pub struct Proxy {
    pub address: SocketAddr,
    state: Arc<Mutex<LinkState>>,
}

impl Proxy {
    pub fn to(target: SocketAddr) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let proxy = Self { address: listener.local_addr()?, state: Arc::new(Mutex::new(LinkState::Up)) };
        let state = Arc::downgrade(&proxy.state);
        std::thread::spawn(move || {
            while let (Ok((near, _)), Some(state)) = (listener.accept(), state.upgrade()) {
                // The server sees a closed connection, and tries again.
                let _ = connect(near, target, &state);
            }
        });
        Ok(proxy)
    }

    pub fn set(&self, state: LinkState) {
        *self.state.lock().expect("nothing panics with the lock") = state;
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.set(LinkState::Down);
    }
}

fn connect(near: TcpStream, target: SocketAddr, state: &Arc<Mutex<LinkState>>) -> io::Result<()> {
    let far = TcpStream::connect(target)?;
    for (from, to) in [(near.try_clone()?, far.try_clone()?), (far, near)] {
        to.set_nodelay(true)?;
        let state = state.clone();
        std::thread::spawn(move || relay(from, to, &state));
    }
    Ok(())
}

fn relay(mut from: TcpStream, mut to: TcpStream, state: &Mutex<LinkState>) {
    let state = || *state.lock().expect("nothing panics with the lock");
    let mut buffer = [0; 16384];
    loop {
        let len = from.read(&mut buffer).unwrap_or(0);
        while state() == LinkState::Stalled {
            std::thread::sleep(Duration::from_millis(5));
        }
        if len == 0 || state() == LinkState::Down || to.write_all(&buffer[..len]).is_err() {
            let _ = to.shutdown(Shutdown::Write);
            return;
        }
    }
}
