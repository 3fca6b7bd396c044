//! Trusts what `curl --cacert` does.
//!
//! webpki keeps to the rules of the public web. So it refuses what plain `openssl` commands make: a server's
//! certificate that says `CA:TRUE`, is of version 1, has only a common name, or is itself in `ca.crt`.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::verify_tls13_signature_with_raw_key;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::certificate::Certificate;
use super::signatures::ALGORITHMS;

const LONGEST_CHAIN: usize = 8;

#[derive(Debug)]
pub struct CaVerifier {
    pub trusted: Vec<Certificate>,
}

impl CaVerifier {
    fn by_webpki(
        &self,
        own: &CertificateDer<'_>,
        sent: &[CertificateDer<'_>],
        server: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), Error> {
        // webpki asks nothing of a root, not even its dates.
        let is_fit = |it: &&Certificate| it.check_in_force(now).and(it.check_authority(true, 0)).is_ok();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.trusted.iter().filter(is_fit).map(|it| it.der.clone()));
        let own = ParsedCertificate::try_from(own)?;
        verify_server_cert_signed_by_trust_anchor(&own, &roots, sent, now, ALGORITHMS.all)?;
        verify_server_name(&own, server)
    }

    /// Climbs from the server's certificate to any that `ca.crt` holds.
    fn by_climbing(
        &self,
        own: &CertificateDer<'_>,
        sent: &[CertificateDer<'_>],
        server: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), String> {
        let own = Certificate::parse(own).ok_or("the server's certificate cannot be read")?;
        let sent: Vec<_> = sent.iter().take(LONGEST_CHAIN).filter_map(Certificate::parse).collect();
        let is_trusted = |link: &Certificate| self.trusted.iter().any(|it| it.der == link.der);
        let mut link = &own;
        for below in 0..LONGEST_CHAIN {
            link.check_in_force(now)?;
            link.check_understood()?;
            if is_trusted(link) {
                return own.check_serves(server);
            }
            let others = self.trusted.iter().chain(&sent).filter(|it| it.der != link.der);
            let named: Vec<_> = others.filter(|it| it.bears_name_of_issuer_of(link)).collect();
            let signers = named.iter().filter(|it| it.has_signed(link));
            // A renewed authority may stand beside its old certificate.
            link = signers.min_by_key(|it| it.check_in_force(now).is_err()).ok_or_else(|| match named[..] {
                [] => format!("{link} is issued by {}, which is not in ca.crt", link.issuer()),
                _ => format!(
                    "{link} is not signed by the known key of {}, or in a weak or unsupported way, such as \
                     with SHA-1",
                    link.issuer()
                ),
            })?;
            link.check_authority(is_trusted(link), below)?;
        }
        Err(format!("{own} does not lead to ca.crt within {LONGEST_CHAIN} certificates"))
    }
}

impl ServerCertVerifier for CaVerifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        sent: &[CertificateDer<'_>],
        server: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let verdict =
            self.by_webpki(own, sent, server, now).or_else(|_| self.by_climbing(own, sent, server, now));
        verdict.map(|()| ServerCertVerified::assertion()).map_err(Error::General)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let own = Certificate::parse(own).ok_or(CertificateError::BadEncoding)?;
        let of_scheme = ALGORITHMS.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = of_scheme.flat_map(|(_, algorithms)| *algorithms);
        match algorithms.any(|algorithm| own.verifies(*algorithm, message, signed.signature())) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key =
            Certificate::parse(own).and_then(|own| own.key_info()).ok_or(CertificateError::BadEncoding)?;
        verify_tls13_signature_with_raw_key(message, &key.into(), signed, &ALGORITHMS)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        ALGORITHMS.supported_schemes()
    }
}
