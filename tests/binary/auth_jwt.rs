//! Sign-in with a JWT, against a mock provider on loopback.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::hmac;
use ring::rand::SystemRandom;
use ring::signature::{self, EcdsaKeyPair, KeyPair, RsaKeyPair, RsaPublicKeyComponents};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::auth::{DEVICE, Player, is_stored, start_in};
use crate::support::*;
use crate::tls::{Certificate, crypto_provider};

fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

enum Key {
    Rsa(RsaKeyPair),
    Ec(EcdsaKeyPair),
}

impl Key {
    fn rsa() -> Self {
        let key = PrivateKeyDer::from_pem_file(Certificate::rsa().key).unwrap();
        Self::Rsa(RsaKeyPair::from_pkcs8(key.secret_der()).unwrap())
    }

    fn ec() -> Self {
        let algorithm = &signature::ECDSA_P256_SHA256_FIXED_SIGNING;
        let pkcs8 = EcdsaKeyPair::generate_pkcs8(algorithm, &SystemRandom::new()).unwrap();
        Self::Ec(EcdsaKeyPair::from_pkcs8(algorithm, pkcs8.as_ref(), &SystemRandom::new()).unwrap())
    }

    fn public(&self, id: &str) -> Value {
        match self {
            Self::Rsa(key) => {
                let RsaPublicKeyComponents::<Vec<u8>> { n, e } = key.public().into();
                json!({ "kty": "RSA", "use": "sig", "alg": "RS256", "kid": id, "n": base64(n), "e": base64(e) })
            }
            Self::Ec(key) => {
                let (x, y) = key.public_key().as_ref()[1..].split_at(32);
                json!({ "kty": "EC", "crv": "P-256", "kid": id, "x": base64(x), "y": base64(y) })
            }
        }
    }

    fn sign(&self, id: &str, claims: &Value) -> String {
        let random = SystemRandom::new();
        match self {
            Self::Rsa(key) => token("RS256", id, claims, |message| {
                let mut signed = vec![0; 256];
                key.sign(&signature::RSA_PKCS1_SHA256, &random, message, &mut signed).unwrap();
                signed
            }),
            Self::Ec(key) => {
                token("ES256", id, claims, |message| key.sign(&random, message).unwrap().as_ref().into())
            }
        }
    }
}

fn token(algorithm: &str, id: &str, claims: &Value, sign: impl FnOnce(&[u8]) -> Vec<u8>) -> String {
    let header = json!({ "alg": algorithm, "kid": id, "typ": "JWT" });
    let message = format!("{}.{}", base64(header.to_string()), base64(claims.to_string()));
    format!("{message}.{}", base64(sign(message.as_bytes())))
}

fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

fn claims(subject: &str) -> Value {
    json!({ "iss": "https://id.example", "aud": "my-game", "sub": subject, "exp": now() + 3600 })
}

#[derive(Default)]
struct Served {
    head: &'static str,
    body: String,
    fetches: usize,
}

/// Serves a key set until the test's process ends.
struct Provider {
    flag: String,
    served: Arc<Mutex<Served>>,
}

impl Provider {
    fn start(keys: &[Value], certificate: Option<&Certificate>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scheme = if certificate.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}/keys", listener.local_addr().unwrap());
        let flag = format!("--auth=jwks={url},issuer=https://id.example,audience=my-game");
        let provider = Self { flag, served: Arc::default() };
        provider.publish("200 OK", keys);
        let tls = certificate.map(|certificate| {
            let key = PrivateKeyDer::from_pem_file(&certificate.key).unwrap();
            let builder =
                ServerConfig::builder_with_provider(crypto_provider()).with_safe_default_protocol_versions();
            Arc::new(
                builder
                    .unwrap()
                    .with_no_client_auth()
                    .with_single_cert(vec![certificate.der()], key)
                    .unwrap(),
            )
        });
        let served = provider.served.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                match tls.clone() {
                    Some(tls) => {
                        respond(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream), &served)
                    }
                    None => respond(stream, &served),
                }
            }
        });
        provider
    }

    fn publish(&self, head: &'static str, keys: &[Value]) {
        let mut served = self.served.lock().unwrap();
        served.head = head;
        served.body = json!({ "keys": keys }).to_string();
    }

    fn fetches(&self) -> usize {
        self.served.lock().unwrap().fetches
    }
}

fn respond(mut stream: impl std::io::Read + Write, served: &Mutex<Served>) {
    if BufReader::new(&mut stream).lines().map_while(Result::ok).any(|line| line.is_empty()) {
        let Served { head, body, fetches } = &mut *served.lock().unwrap();
        *fetches += 1;
        let response =
            format!("HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        let _ = stream.write_all(response.as_bytes());
    }
}

fn sign_in(server: &Server, token: &str) -> Reply {
    server.request("POST /v1/auth/jwt", &[], &json!({ "token": token }).to_string())
}

#[test]
fn only_a_current_token_that_the_provider_signed_for_this_game_is_accepted() {
    let key = Key::rsa();
    let shared_secret = json!({ "kty": "oct", "kid": "hmac", "k": base64("public") });
    let provider = Provider::start(&[key.public("a"), shared_secret, json!("junk")], None);
    let folder = tempdir().unwrap();
    let server = start_in(&folder, &[&provider.flag, "--log-level=debug"]);
    let good = claims("alice@example.com");
    let with = |name: &str, value: Value| {
        let mut claims = good.clone();
        claims[name] = value;
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        key.sign("a", &claims)
    };
    let hs256 = |id, secret: &[u8]| {
        let secret = hmac::Key::new(hmac::HMAC_SHA256, secret);
        token("HS256", id, &good, |message| hmac::sign(&secret, message).as_ref().into())
    };
    let Key::Rsa(pair) = &key else { unreachable!() };
    let valid = key.sign("a", &good);
    let signature = BASE64_URL_SAFE_NO_PAD.decode(valid.rsplit('.').next().unwrap()).unwrap();
    let refused = [
        (with("exp", json!(now() - 60)), "expired"),
        (with("exp", json!(null)), "exp"),
        (with("exp", json!("never")), "exp"),
        (with("nbf", json!(now() + 600)), "not valid yet"),
        (with("nbf", json!("later")), "wrong type"),
        (with("iss", json!("https://id.example.org")), "another issuer"),
        (with("iss", json!(null)), "no issuer"),
        (with("aud", json!("my-game-2")), "another audience"),
        (with("aud", json!(["a", "b"])), "another audience"),
        (with("aud", json!(null)), "aud"),
        (with("aud", json!(7)), "aud"),
        (with("sub", json!("")), "no subject"),
        (token("none", "a", &good, |_| Vec::new()), "public-key algorithm"),
        (token("RS256", "a", &good, |_| Vec::new()), "signature"),
        (token("RS256", "a", &claims("bob"), |_| signature), "signature"),
        (Key::rsa().sign("a", &good), "signature"),
        (hs256("a", pair.public().as_ref()), "public-key algorithm"),
        (hs256("hmac", b"public"), "public-key algorithm"),
        (Key::ec().sign("a", &good), "key set"),
        ("no token".into(), "not a JWT"),
    ];
    for (token, cause) in &refused {
        let reply = sign_in(&server, token);
        reply.assert_error(401, "invalid_token");
        assert!(reply.body.contains(cause), "{cause}: {reply:?}");
    }
    let alice = Player::from(&sign_in(&server, &valid));
    // Unity's tokens have a list of audiences.
    assert_eq!(Player::from(&sign_in(&server, &with("aud", json!(["idd:1", "my-game"])))).id, alice.id);
    assert_ne!(Player::from(&sign_in(&server, &key.sign("a", &claims("bob")))).id, alice.id);
    enter(alice.request(&server, "POST /v1/join", "").token());

    let log =
        eventually("the log", || Some(server.log()).filter(|log| log.matches("signed in").count() == 3));
    // The header and the claims of every JWT start with `eyJ`.
    for secret in ["eyJhbGci", "eyJhdWQi", "alice@", &alice.session] {
        assert!(!log.contains(secret) && !is_stored(&folder, secret), "{secret} in {log}");
    }
}

#[test]
fn key_rotation_is_followed() {
    let [old, new] = [Key::ec(), Key::ec()];
    let provider = Provider::start(&[old.public("old")], None);
    let folder = tempdir().unwrap();
    let server = start_in(&folder, &[&provider.flag]);
    let [old_token, new_token] = [old.sign("old", &claims("alice")), new.sign("new", &claims("alice"))];
    let alice = Player::from(&sign_in(&server, &old_token));
    for reply in in_parallel(40, |n| sign_in(&server, &new.sign(&n.to_string(), &claims("alice")))) {
        reply.assert_error(401, "invalid_token");
    }
    assert!(provider.fetches() < 10, "unknown keys caused {} fetches", provider.fetches());

    // While the provider is down, the keys that are known still work.
    provider.publish("500 Internal Server Error", &[]);
    sign_in(&server, &new_token).assert_error(503, "provider_unavailable");
    assert_eq!(sign_in(&server, &old_token).status, 200);

    let short_lived = "200 OK\r\ncache-control: public, max-age=1";
    provider.publish(short_lived, &[old.public("old"), new.public("new")]);
    assert_eq!(Player::from(&sign_in(&server, &new_token)).id, alice.id);
    provider.publish(short_lived, &[new.public("new")]);
    eventually("the removed key to fail", || (sign_in(&server, &old_token).status == 401).then_some(()));
}

#[test]
fn a_guest_links_an_account_that_nobody_else_has() {
    let key = Key::ec();
    let provider = Provider::start(&[key.public("a")], None);
    let folder = tempdir().unwrap();
    let server = start_in(&folder, &[&provider.flag]);
    let [alice, bob] = ["alice", "bob"].map(|name| key.sign("a", &claims(name)));
    let guest = Player::guest(&server, DEVICE);
    let link =
        |token: &str| guest.request(&server, "POST /v1/auth/link", &json!({ "token": token }).to_string());
    link(&Key::ec().sign("a", &claims("alice"))).assert_error(401, "invalid_token");
    for reply in [link(&alice), link(&alice), sign_in(&server, &alice)] {
        assert_eq!(Player::from(&reply).id, guest.id);
    }
    let bobs_id = Player::from(&sign_in(&server, &bob)).id;
    link(&bob).assert_error(409, "already_linked");
    assert_eq!(Player::from(&sign_in(&server, &bob)).id, bobs_id);
    assert_eq!(Player::guest(&server, DEVICE).id, guest.id);
    assert_eq!(server.request(&format!("PUT /v1/bans/{}", guest.id), &[], "").status, 200);
    sign_in(&server, &alice).assert_error(403, "banned");
}

#[test]
fn keys_are_fetched_over_https_only_from_a_trusted_provider() {
    let key = Key::ec();
    let certificate = Certificate::ec();
    let provider = Provider::start(&[key.public("a")], Some(&certificate));
    for (trusted, status) in [(&certificate, 200), (&Certificate::ec(), 503)] {
        let folder = tempdir().unwrap();
        let mut command = roomcast(&["serve", &provider.flag]);
        let server =
            Server::start_from(command.env("SSL_CERT_FILE", &trusted.certificate).current_dir(&folder));
        assert_eq!(sign_in(&server, &key.sign("a", &claims("alice"))).status, status, "{}", server.log());
        server.request("POST /v1/auth/guest", &[], "").assert_error(404, "not_found");
    }
}
