//! HTTPS, and the reloading of its certificate.
#![cfg(unix)]

use std::fs;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tempfile::{TempDir, tempdir};

use crate::auth::{DEVICE, start_in};
use crate::support::*;

/// A self-signed certificate for 127.0.0.1.
pub struct Certificate {
    pub certificate: PathBuf,
    pub key: PathBuf,
    _folder: TempDir,
}

impl Certificate {
    pub fn rsa() -> Self {
        Self::new("rsa:2048")
    }

    pub fn ec() -> Self {
        Self::new("ec -pkeyopt ec_paramgen_curve:P-256 -pkeyopt ec_param_enc:named_curve")
    }

    fn new(key_type: &str) -> Self {
        let folder = tempdir().unwrap();
        let arguments = format!(
            "req -x509 -newkey {key_type} -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 \
             -addext basicConstraints=CA:FALSE -out cert.pem -keyout key.pem"
        );
        let finished = run(Command::new("openssl").args(arguments.split(' ')).current_dir(&folder));
        assert_eq!(finished.status, Some(0), "{finished:?}");
        Self {
            certificate: folder.path().join("cert.pem"),
            key: folder.path().join("key.pem"),
            _folder: folder,
        }
    }

    pub fn der(&self) -> CertificateDer<'static> {
        CertificateDer::from_pem_file(&self.certificate).unwrap()
    }

    /// Signs in over HTTPS, and trusts only this certificate.
    fn sign_in(&self, server: &Server) -> io::Result<String> {
        let mut roots = RootCertStore::empty();
        roots.add(self.der()).unwrap();
        let builder =
            ClientConfig::builder_with_provider(crypto_provider()).with_safe_default_protocol_versions();
        let config = Arc::new(builder.unwrap().with_root_certificates(roots).with_no_client_auth());
        let connection = ClientConnection::new(config, server.http.ip().into()).unwrap();
        let mut stream = StreamOwned::new(connection, TcpStream::connect(server.http)?);
        let body = format!(r#"{{"device_secret": "{DEVICE}"}}"#);
        let head = "POST /v1/auth/guest HTTP/1.1\r\nHost: game.example\r\nConnection: close";
        stream.write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
        io::read_to_string(stream)
    }
}

#[allow(deprecated, reason = "the server uses ring")]
pub fn crypto_provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

#[test]
fn a_new_certificate_is_used_without_a_restart_and_a_broken_one_is_not() {
    let [old, new] = [Certificate::rsa(), Certificate::ec()];
    let folder = tempdir().unwrap();
    let [certificate, key] = ["cert.pem", "key.pem"].map(|name| folder.path().join(name));
    fs::copy(&old.certificate, &certificate).and(fs::copy(&old.key, &key)).unwrap();
    let server = start_in(&folder, &["--tls-cert=cert.pem", "--tls-key=key.pem"]);
    let mut silent = TcpStream::connect(server.http).unwrap();
    assert!(old.sign_in(&server).unwrap().contains("client_id") && new.sign_in(&server).is_err());
    server.get("/healthz").assert_error(400, "https_required");

    let text = fs::read(&new.certificate).unwrap();
    for (written, cause) in [(&text[..200], "cut short"), (&text, "does not match")] {
        fs::write(&certificate, written).unwrap();
        eventually(cause, || server.log().contains(cause).then_some(()));
        assert!(old.sign_in(&server).unwrap().contains("client_id"));
    }
    fs::copy(&new.key, &key).unwrap();
    assert!(eventually("the new certificate", || new.sign_in(&server).ok()).contains("client_id"));
    assert!(old.sign_in(&server).is_err());

    silent.set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(silent.read(&mut [0]).unwrap(), 0, "a handshake that never starts must time out");
}

#[test]
fn files_that_cannot_be_used_are_refused_at_the_start_with_the_cause() {
    let ours = Certificate::ec();
    let [certificate, key, other_key] =
        [&ours.certificate, &ours.key, &Certificate::ec().key].map(|file| fs::read_to_string(file).unwrap());
    let check = |certificate: &[u8], key: &[u8]| {
        let files = [file(certificate), file(key), file("")];
        let [certificate, key, config] = files.each_ref().map(path);
        run(&mut roomcast(&["check", config, "--tls-cert", certificate, "--tls-key", key]))
    };
    for (certificate_text, key_text, cause) in [
        (&*key, &*key, "holds no certificate"),
        (&certificate, &certificate, "holds no private key"),
        (&certificate, &key[..120], "cut short"),
        (&certificate, &other_key, "does not match"),
        (&certificate, &key.replace("PRIVATE", "ENCRYPTED PRIVATE"), "passphrase"),
    ] {
        let finished = check(certificate_text.as_bytes(), key_text.as_bytes());
        assert!(finished.status == Some(2) && finished.stderr.contains(cause), "{cause}: {finished:?}");
        assert!(!finished.stderr.contains(key.lines().nth(2).unwrap()));
    }
    let both = format!("\u{feff}{key}\u{feff}{certificate}").replace('\n', "\r\n");
    let utf16: Vec<_> = both.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(check(&utf16, both.as_bytes()).stderr, "");
}
