//! HTTP to one server: over TLS, with a client certificate, through a proxy.

use std::sync::Arc;
use std::time::Duration;

use http::Uri;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio::net::TcpStream;
use tower::ServiceExt;
use tower::util::BoxCloneSyncService;

use super::Failure;
use super::login::Identity;
use super::proxy::port_of;
use super::trouble::root_cause;
use crate::reach::basic;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const KEEP_ALIVE: Duration = Duration::from_secs(30);

type Dialer = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, Failure>;

/// It sends each request as it is, and never repeats one.
pub fn open(config: &Config, identity: Option<&Identity>) -> Result<Client, Failure> {
    let mut tls = config.rustls_client_config()?;
    if let Some(identity) = identity {
        let key = certified(identity, &tls).map_err(|why| format!("the client certificate: {why}"))?;
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(key));
    }
    let dialer = dialer(config.proxy_url.as_ref(), &tls)?;
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }
    let mut connector = TimeoutConnector::new(https.enable_http1().wrap_connector(dialer));
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let mut builder = hyper_util::client::legacy::Builder::new(TokioExecutor::new());
    let pool = builder.pool_timer(TokioTimer::new()).build::<_, Body>(connector);

    let way = config.proxy_url.as_ref().map(|url| format!(", by way of the proxy {}", place(url)));
    let explain = move |error: hyper_util::client::legacy::Error| {
        Failure::from(root_cause(&error) + way.as_deref().unwrap_or_default())
    };
    Ok(Client::new(pool.map_err(explain), ""))
}

/// The certificates of a PEM file, as DER.
pub fn authorities(pem: &[u8]) -> Result<Vec<Vec<u8>>, String> {
    Ok(certificates(pem)?.iter().map(|certificate| certificate.to_vec()).collect())
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, String> {
    let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok();
    found.filter(|found| !found.is_empty()).ok_or_else(|| "it holds no certificate in PEM".into())
}

/// rustls would refuse to load an X.509 version 1 certificate, which `openssl x509 -req` makes and API servers accept.
fn certified(identity: &Identity, tls: &rustls::ClientConfig) -> Result<CertifiedKey, Failure> {
    let key = PrivateKeyDer::from_pem_slice(&identity.key).or(Err("its key is not unencrypted PEM"))?;
    let key = tls.crypto_provider().key_provider.load_private_key(key)?;
    Ok(CertifiedKey::new(certificates(&identity.chain)?, key))
}

fn dialer(proxy: Option<&Uri>, tls: &rustls::ClientConfig) -> Result<Dialer, Failure> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_keepalive(Some(KEEP_ALIVE));
    let Some(proxy) = proxy else {
        return Ok(Dialer::new(tcp.map_response(MaybeHttpsStream::Http).map_err(Failure::from)));
    };
    let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let account = proxy.authority().and_then(|authority| authority.as_str().rsplit_once('@'));
    let account = account.map(|(account, _)| account.split_once(':').unwrap_or((account, "")));
    let account = account.map(|(user, password)| (decoded(user), decoded(password)));

    if let Some(scheme @ ("http" | "https")) = proxy.scheme_str() {
        let https = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http().enable_http1();
        let mut tunnel =
            Tunnel::new(format!("{scheme}://{}", place(proxy)).parse()?, https.wrap_connector(tcp));
        if let Some((user, password)) = account {
            tunnel = tunnel.with_auth(basic(&user, &password).parse()?);
        }
        return Ok(Dialer::new(tunnel.map_err(Failure::from)));
    }
    let mut socks = SocksV5::new(format!("socks5://{}", place(proxy)).parse()?, tcp);
    if let Some((user, password)) = account {
        socks = socks.with_auth(user, password);
    }
    Ok(Dialer::new(socks.map_response(MaybeHttpsStream::Http).map_err(Failure::from)))
}

/// Without the password that the URL may hold.
fn place(url: &Uri) -> String {
    format!("{}:{}", url.host().unwrap_or_default(), port_of(url))
}
