//! Accepts and serves HTTP connections. It limits their total number, their number per address and their age. It also
//! limits the size of a request, and the time that a request takes to arrive.

use std::convert::Infallible;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{HeaderValue, Request, StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use roomcast_wire::limits::{
    HTTP_BACKLOG, HTTP_IDLE_TIMEOUT, HTTP_READ_TIMEOUT, MAX_HTTP_BODY_BYTES, MAX_HTTP_CONNECTION_AGE,
    MAX_HTTP_CONNECTIONS, MAX_HTTP_CONNECTIONS_PER_ADDRESS, MAX_HTTP_HEAD_BYTES, MAX_PARKED_CONNECTIONS,
    RESERVED_DESCRIPTORS, TLS_HANDSHAKE_RATE,
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::auth::{AccessControl, Caller};
use super::callers::{ConnectionCounts, Source, host};
use super::guesses::{GuessLimiters, Guesses};
use super::is_loopback;
use super::keep_alive::{IdleBudget, KeepAlive};
use super::keyed_limiter::KeyedLimiter;
use super::parking::{Parking, ParkingLot, SharedStream, Slot};
use super::tls::Tls;
use crate::ops::failure::Failure;
use crate::ops::lock;

/// How long the listener waits when the process has run out of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

/// How long a connection that has reached its maximum age may take to finish its response.
const LAST_RESPONSE_TIMEOUT: Duration = Duration::from_secs(15);

/// How long a parked connection may outlive the other timeouts. It is longer than any long poll.
const PARKED_TIMEOUT: Duration = Duration::from_secs(75);

#[derive(Debug, thiserror::Error)]
#[error("cannot listen for HTTP on {address}: {}", advice(address, cause))]
pub(crate) struct ListenError {
    address: SocketAddr,
    cause: io::Error,
}

fn advice(address: &SocketAddr, cause: &io::Error) -> String {
    match cause.kind() {
        ErrorKind::AddrInUse => {
            format!(
                "port {} is already in use; stop the program that has it, or change --http",
                address.port()
            )
        }
        _ => format!("{cause}; set --http to an address of this host, with a port that this user may take"),
    }
}

pub(in crate::ops) fn listen(address: SocketAddr) -> Result<TcpListener, ListenError> {
    let open = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // `SO_REUSEADDR` lets a restarted server bind the port immediately. On Windows it would let two servers share
        // the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(HTTP_BACKLOG)
    };
    open().map_err(|cause| ListenError { address, cause })
}

struct HttpServer {
    routes: TowerToHyperService<Router>,
    access_control: AccessControl,
    idle: IdleBudget,
    parking_lot: Arc<ParkingLot>,
    guess_limiters: Arc<GuessLimiters>,
    tls: Option<Tls>,
}

/// Returns the number of connections that are served at once, and the number that can be parked. If the limit on file
/// descriptors is very low, HTTP gets a quarter of them.
fn max_connections(has_sessions: bool) -> (usize, usize) {
    let limit = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(u64::MAX);
    let descriptors = limit.saturating_sub(RESERVED_DESCRIPTORS).max(limit / 4);
    let descriptors = descriptors.min((MAX_HTTP_CONNECTIONS + MAX_PARKED_CONNECTIONS) as u64) as usize;
    // Only a player who has signed in can wait in a queue.
    let for_parking = if has_sessions { descriptors / 4 } else { 0 };
    let served = (descriptors - for_parking).min(MAX_HTTP_CONNECTIONS);
    (served, descriptors - served)
}

/// Accepts connections and serves `routes`. It never returns.
pub(in crate::ops) async fn serve(
    listener: TcpListener,
    routes: Router,
    access_control: AccessControl,
    tls: Option<Tls>,
) {
    let routes = routes.fallback(super::not_found).method_not_allowed_fallback(super::wrong_method);
    let (connections, parked) = max_connections(access_control.has_sessions());
    if connections < MAX_HTTP_CONNECTIONS {
        tracing::info!(connections, "HTTP serves fewer connections at once; `ulimit -n` raises the limit");
    }
    if let Some(tls) = &tls {
        tokio::spawn(tls.clone().reload_forever());
    }
    let server = Arc::new(HttpServer {
        routes: TowerToHyperService::new(routes),
        access_control,
        idle: IdleBudget::new(connections),
        parking_lot: Arc::new(ParkingLot::new(parked)),
        guess_limiters: Arc::default(),
        tls,
    });
    let slots = Arc::new(Semaphore::new(connections));
    let connection_counts = ConnectionCounts::new(MAX_HTTP_CONNECTIONS_PER_ADDRESS);
    let handshakes = KeyedLimiter::new(TLS_HANDSHAKE_RATE);
    while let Ok(permit) = slots.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, peer)) => {
                let peer = peer.ip();
                let counted = connection_counts.try_add(host(peer));
                // The limit does not apply on loopback, where a proxy, a backend and all other callers have the same
                // address.
                if counted.is_none() && !server.access_control.is_on_loopback {
                    // With TLS, an answer would cost a handshake.
                    if server.tls.is_none() {
                        let _ = reject(stream);
                    }
                    continue;
                }
                if server.tls.is_none() || is_loopback(peer) || handshakes.allows(host(peer)) {
                    tokio::spawn(server.clone().handle_socket(stream, peer, Slot::new(permit, counted)));
                }
            }
            Err(error)
                if matches!(error.kind(), ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset) => {}
            Err(error) => {
                tracing::warn!(%error, "cannot accept an HTTP connection; raise the limit with `ulimit -n`");
                sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

/// Responds with status 429 and closes the connection. It does not wait for I/O, because that would need a connection
/// slot.
fn reject(stream: TcpStream) -> io::Result<()> {
    let message = format!(
        "this address has {MAX_HTTP_CONNECTIONS_PER_ADDRESS} connections open; close some, or show the secret"
    );
    let body =
        Failure::new(StatusCode::TOO_MANY_REQUESTS, "too_many_connections", message).body().to_string();
    let response = format!(
        "HTTP/1.1 429 Too Many Requests\r\nconnection: close\r\nretry-after: 1\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut stream = stream.into_std()?;
    // Closing with unread data would reset the connection, and the caller might not receive the response.
    let _ = stream.read(&mut [0; MAX_HTTP_HEAD_BYTES]);
    stream.write_all(response.as_bytes())
}

impl HttpServer {
    async fn handle_socket(self: Arc<Self>, stream: TcpStream, peer: IpAddr, slot: Slot) {
        let _ = stream.set_nodelay(true);
        let slot = Arc::new(slot);
        match &self.tls {
            None => self.handle_stream(stream, peer, &slot).await,
            // The box keeps the state of TLS out of the tasks of plain connections.
            Some(tls) => {
                if let Some(stream) = Box::pin(tls.accept(stream)).await {
                    self.handle_stream(Box::new(stream), peer, &slot).await;
                }
            }
        }
    }

    async fn handle_stream(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        peer: IpAddr,
        slot: &Arc<Slot>,
    ) {
        let stream = Mutex::new(stream);
        tokio::select! {
            biased;
            () = self.handle_requests(SharedStream(&stream), peer, slot) => {}
            () = slot.hung_up(SharedStream(&stream)) => {}
        }
    }

    async fn handle_requests(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        peer: IpAddr,
        slot: &Arc<Slot>,
    ) {
        let keep_alive = &Mutex::new(KeepAlive::default());
        let has_request = &AtomicBool::new(false);
        let opened = Instant::now();
        let service = service_fn(|request: Request<Incoming>| async move {
            has_request.store(true, Ordering::Relaxed);
            let (mut head, body) = request.into_parts();
            let caller = self.authenticate(peer, slot, &mut head).await;
            let is_anonymous = !matches!(caller, Ok(Caller::Trusted | Caller::Local));
            let mut response = match caller {
                Ok(_) => self.respond(head, body).await.into_response(),
                Err(refusal) => refusal.into_response(),
            };
            let headers = response.headers_mut();
            headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
            headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
            // Closing without this header would race with a load balancer's next request.
            if opened.elapsed() >= MAX_HTTP_CONNECTION_AGE
                || slot.is_parked()
                || !lock(keep_alive).request(&self.idle, is_anonymous)
            {
                headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(response)
        });
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                // This timer starts when the last answer has been sent, so it is the idle timeout.
                .header_read_timeout(HTTP_IDLE_TIMEOUT)
                .max_buf_size(MAX_HTTP_HEAD_BYTES)
                .half_close(true)
                .serve_connection(TokioIo::new(stream), service)
        );
        // A connection error is normal, and is not logged.
        let has_ended = timeout(HTTP_READ_TIMEOUT, connection.as_mut()).await.is_ok();
        if has_ended || !has_request.load(Ordering::Relaxed) {
            return;
        }
        // Only a client that does not read its responses reaches these timeouts.
        let mut has_ended =
            timeout(MAX_HTTP_CONNECTION_AGE + LAST_RESPONSE_TIMEOUT, connection.as_mut()).await.is_ok();
        if !has_ended && lock(keep_alive).is_granted() {
            has_ended = timeout(HTTP_IDLE_TIMEOUT, connection.as_mut()).await.is_ok();
        }
        if !has_ended && slot.is_parked() {
            let _ = timeout(PARKED_TIMEOUT, connection).await;
        }
    }

    async fn authenticate(
        &self,
        address: IpAddr,
        slot: &Arc<Slot>,
        head: &mut Parts,
    ) -> Result<Caller, Failure> {
        let mut source = Source::of(address, head);
        let caller = self.access_control.authenticate(source, head).await?;
        if caller == Caller::Trusted {
            slot.stop_counting_address();
            source.is_exempt = true;
        }
        head.extensions.insert(caller);
        head.extensions.insert(source);
        head.extensions.insert(Guesses::new(self.guess_limiters.clone(), caller, source));
        head.extensions.insert(Parking { lot: self.parking_lot.clone(), slot: slot.clone(), source });
        Ok(caller)
    }

    async fn respond(&self, head: Parts, body: Incoming) -> Result<Response, Failure> {
        let body = timeout(HTTP_READ_TIMEOUT, axum::body::to_bytes(Body::new(body), MAX_HTTP_BODY_BYTES))
            .await
            .map_err(|_| {
                let message = format!("the body took over {HTTP_READ_TIMEOUT:?}; send it whole");
                Failure::new(StatusCode::REQUEST_TIMEOUT, "timeout", message)
            })?
            .map_err(|_| {
                let message = format!("the body is cut short or over {MAX_HTTP_BODY_BYTES} bytes; send less");
                Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
            })?;
        let Ok(response) = self.routes.call(Request::from_parts(head, Body::from(body))).await;
        Ok(response)
    }
}
