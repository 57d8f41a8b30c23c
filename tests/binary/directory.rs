//! Servers that share a real Valkey: `valkey-server` on the path, or the one that `VALKEY_SERVER` names.
#![cfg(unix)]

use std::collections::HashSet;
use std::io::Write;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use roomcast::{Event, Vec3};

use crate::own_game::{self, room_sizes, walk_on};
use crate::support::{Process, Server, enter, eventually, in_parallel, next_event, roomcast, run};

struct Valkey {
    address: SocketAddr,
    _process: Process,
}

impl Valkey {
    /// `None` where there is none to run.
    fn start() -> Option<Self> {
        let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        Self::start_at(free)
    }

    fn start_at(address: SocketAddr) -> Option<Self> {
        let mut command = Command::new(std::env::var_os("VALKEY_SERVER").unwrap_or("valkey-server".into()));
        command.args(["--bind", "127.0.0.1", "--save", "", "--requirepass", "hush", "--port"]);
        let Ok(child) = command.arg(address.port().to_string()).stdout(Stdio::null()).spawn() else {
            assert!(std::env::var_os("ROOMCAST_REQUIRE_VALKEY").is_none(), "there is no valkey-server");
            // Past the harness, which would hide it.
            let _ =
                writeln!(std::io::stderr(), "skipped: put valkey-server on the path, or set VALKEY_SERVER");
            return None;
        };
        let valkey = Self { address, _process: Process(child) };
        eventually("Valkey", || TcpStream::connect(address).ok());
        Some(valkey)
    }

    fn flag(&self) -> String {
        format!("--directory=redis://:hush@{}", self.address)
    }

    fn servers<const N: usize>(&self) -> [Server; N] {
        std::array::from_fn(|_| Server::start(&[&self.flag()]))
    }
}

/// Which of the servers a join at `asked` leads to.
fn owner(servers: &[Server], asked: usize, room: &str) -> usize {
    let address = servers[asked].join(room).token().addresses()[0];
    servers.iter().position(|server| server.udp.contains(&address)).unwrap()
}

#[test]
fn a_hundred_joins_at_three_servers_land_on_one_and_the_room_moves_when_that_is_killed() {
    let Some(valkey) = Valkey::start() else { return };
    let mut servers = Vec::from(valkey.servers::<3>());
    let owners = in_parallel(100, |n| owner(&servers, n % 3, "final"));
    assert_eq!(owners, [owners[0]; 100]);
    let dead = servers.remove(owners[0]);
    assert_eq!(dead.metric("roomcast_pool_active{pool=\"sessions\"}"), 100.0);
    assert_eq!(enter(servers[0].join("final").token()).room(), Some("final"));

    drop(dead);
    let killed_at = Instant::now();
    let reply = eventually("a new owner", || {
        let (waited, reply) = (killed_at.elapsed(), servers[0].join("final"));
        if reply.status != 200 {
            reply.assert_error(503, "owner_unreachable");
            assert!(waited < Duration::from_secs(10), "the lease has outlived its server");
        }
        Some(reply).filter(|reply| reply.status == 200)
    });
    println!("joined again after {:?}", killed_at.elapsed());
    assert_eq!(enter(reply.token()).players().len(), 1);
}

#[test]
fn new_rooms_go_to_the_least_loaded_and_a_server_that_stops_gives_up_its_own_at_once() {
    let Some(valkey) = Valkey::start() else { return };
    let mut servers = valkey.servers::<3>();
    let owners = ["a", "b", "c"].map(|room| owner(&servers, 0, room));
    assert_eq!(HashSet::from(owners).len(), 3);
    servers[owners[0]].signal("TERM");
    assert_eq!(servers[owners[0]].exit_status(), Some(0));
    assert_ne!(owner(&servers, owners[1], "a"), owners[0]);
}

#[test]
fn while_valkey_is_down_rooms_play_on_and_afterwards_they_keep_their_owner() {
    let Some(valkey) = Valkey::start() else { return };
    let (servers, address, flag) = (valkey.servers::<2>(), valkey.address, valkey.flag());
    let here = owner(&servers, 0, "a");
    let mut client = enter(servers[0].join("a").token());
    drop(valkey);

    servers[here].join("b").assert_error(503, "directory_unavailable");
    servers[1 - here].join("a").assert_error(503, "directory_unavailable");
    let _second = enter(servers[here].join("a").token());
    client.move_to(Vec3::X).unwrap();
    next_event(&mut client, |event| matches!(event, Event::Moved { .. }));
    assert_eq!(servers[here].get("/healthz").status, 200);
    let late = run(&mut roomcast(&["serve", "--listen=127.0.0.1:0", "--http=127.0.0.1:0", &flag]));
    assert!(
        late.status == Some(1) && late.stderr.contains("directory") && !late.stderr.contains("hush"),
        "{late:?}"
    );

    let _valkey = Valkey::start_at(address);
    eventually("the directory", || (servers[1 - here].metric("roomcast_directory_up") == 1.0).then_some(()));
    assert_eq!(owner(&servers, 1 - here, "a"), here);
}

#[test]
fn a_player_is_sent_on_to_another_server_with_its_user_data() {
    let Some(valkey) = Valkey::start() else { return };
    let servers = [(); 2].map(|()| own_game::start(&[&valkey.flag()]));
    let mut client = enter(servers[0].join("to-vault").token());
    walk_on(&mut client);
    assert_eq!(client.room(), Some("vault"));
    assert_ne!(owner(&servers, 0, "vault"), owner(&servers, 0, "to-vault"));
}

#[test]
fn joins_that_name_no_room_fill_the_same_rooms_from_every_server() {
    let Some(valkey) = Valkey::start() else { return };
    let servers = [(); 3].map(|()| own_game::start(&[&valkey.flag()]));
    let replies: Vec<_> = (0..6).map(|n| servers[n % 3].join_any()).collect();
    assert_eq!(room_sizes(&replies), [3; 2]);
}
