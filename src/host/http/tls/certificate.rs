//! What one X.509 certificate allows, read as OpenSSL and curl read it.

use std::fmt::{self, Display};
use std::net::IpAddr;

use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use x509_cert::der::asn1::AnyRef;
use x509_cert::der::oid::db::rfc5280;
use x509_cert::der::oid::{AssociatedOid, ObjectIdentifier};
use x509_cert::der::{Decode, DecodeOwned, Encode, Reader, SliceReader};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, SubjectAltName};
use x509_cert::{TbsCertificate, Version};

use super::signatures::{ALGORITHMS, Algorithm};

/// The extensions that are enforced here, or that restrict nothing unless a client asks.
const UNDERSTOOD: [ObjectIdentifier; 5] = [
    BasicConstraints::OID,
    KeyUsage::OID,
    ExtendedKeyUsage::OID,
    SubjectAltName::OID,
    rfc5280::ID_CE_CERTIFICATE_POLICIES,
];

#[derive(Debug)]
pub struct Certificate {
    pub der: CertificateDer<'static>,
    parsed: x509_cert::Certificate,
    constraints: Option<BasicConstraints>,
    usage: Option<KeyUsage>,
    purposes: Option<ExtendedKeyUsage>,
    names: Option<SubjectAltName>,
}

impl Certificate {
    pub fn parse(der: &CertificateDer<'_>) -> Option<Self> {
        /// The outer `None` is for one that is damaged or repeated.
        fn extension<T: DecodeOwned + AssociatedOid>(of: &x509_cert::Certificate) -> Option<Option<T>> {
            Some(of.tbs_certificate().get_extension().ok()?.map(|(_, value)| value))
        }
        let parsed = x509_cert::Certificate::from_der(der).ok()?;
        Some(Self {
            der: der.clone().into_owned(),
            constraints: extension(&parsed)?,
            usage: extension(&parsed)?,
            purposes: extension(&parsed)?,
            names: extension(&parsed)?,
            parsed,
        })
    }

    pub fn public_key(&self) -> &[u8] {
        self.content().subject_public_key_info().subject_public_key.raw_bytes()
    }

    pub fn key_info(&self) -> Option<Vec<u8>> {
        self.content().subject_public_key_info().to_der().ok()
    }

    pub fn issuer(&self) -> impl Display {
        self.content().issuer()
    }

    pub fn bears_name_of_issuer_of(&self, other: &Self) -> bool {
        self.content().subject() == other.content().issuer()
    }

    pub fn has_signed(&self, other: &Self) -> bool {
        let signed =
            AnyRef::from_der(&other.der).and_then(|whole| SliceReader::new(whole.value())?.tlv_bytes());
        let mut algorithms = ALGORITHMS.all.iter().copied();
        let id = inside(other.content().signature());
        signed.is_ok_and(|signed| {
            algorithms.any(|algorithm| {
                *algorithm.signature_alg_id() == *id
                    && self.verifies(algorithm, signed, other.parsed.signature().raw_bytes())
            })
        })
    }

    pub fn verifies(&self, algorithm: Algorithm, message: &[u8], signature: &[u8]) -> bool {
        *algorithm.public_key_alg_id() == *inside(&self.content().subject_public_key_info().algorithm)
            && algorithm.verify_signature(self.public_key(), message, signature).is_ok()
    }

    /// What every certificate of a server's chain must meet.
    pub fn check_in_force(&self, now: UnixTime) -> Result<(), String> {
        let (from, until) = (self.content().validity().not_before, self.content().validity().not_after);
        if now.as_secs() < from.to_unix_duration().as_secs() {
            Err(format!("{self} is not valid until {from}"))
        } else if now.as_secs() > until.to_unix_duration().as_secs() {
            Err(format!("{self} expired at {until}"))
        } else if self.purposes.as_ref().is_some_and(|it| !it.0.contains(&rfc5280::ID_KP_SERVER_AUTH)) {
            Err(format!("{self} is not for servers: its extendedKeyUsage lacks serverAuth"))
        } else {
            Ok(())
        }
    }

    pub fn check_understood(&self) -> Result<(), String> {
        let extensions = self.content().extensions().into_iter().flatten();
        let mut binding =
            extensions.filter(|it| it.critical || it.extn_id == rfc5280::ID_CE_NAME_CONSTRAINTS);
        match binding.find(|it| !UNDERSTOOD.contains(&it.extn_id)) {
            Some(it) if it.extn_id == rfc5280::ID_CE_NAME_CONSTRAINTS => {
                Err(format!("{self} has name constraints, and no subjectAltName is shown to meet them"))
            }
            Some(it) => Err(format!("{self} has the unknown critical extension {}", it.extn_id)),
            None => Ok(()),
        }
    }

    /// `below` counts the authorities between this one and the server.
    pub fn check_authority(&self, is_trusted: bool, below: usize) -> Result<(), String> {
        let is_authority = match &self.constraints {
            Some(it) => it.ca && it.path_len_constraint.is_none_or(|most| below <= most.into()),
            // Old roots have no way to say so.
            None if self.content().version() == Version::V1 => {
                is_trusted && self.bears_name_of_issuer_of(self)
            }
            None => is_trusted && self.usage.is_some(),
        };
        match is_authority && self.usage.is_none_or(|usage| usage.key_cert_sign()) {
            true => Ok(()),
            false => Err(format!("{self} may not issue certificates: see its basicConstraints and keyUsage")),
        }
    }

    /// The common name counts only if no alternative name is a host's or an address.
    pub fn check_serves(&self, server: &ServerName<'_>) -> Result<(), String> {
        if self
            .usage
            .is_some_and(|it| !(it.digital_signature() || it.key_encipherment() || it.key_agreement()))
        {
            return Err(format!("{self} is not for servers: its keyUsage lacks digitalSignature"));
        }
        let (wanted, is_address) = (server.to_str(), matches!(server, ServerName::IpAddress(_)));
        let alternatives = self.names.iter().flat_map(|names| &names.0).filter_map(|name| match name {
            GeneralName::DnsName(name) => Some((name.to_string(), false)),
            GeneralName::IpAddress(octets) => Some((address(octets.as_bytes()), true)),
            _ => None,
        });
        let mut names: Vec<_> = alternatives.collect();
        if names.is_empty() {
            let common = self.content().subject().common_name().ok().flatten();
            names.extend(common.map(|name| (name.value().into_owned(), is_address)));
        }
        if names.iter().any(|(name, kind)| *kind == is_address && covers(name, &wanted, is_address)) {
            return Ok(());
        }
        let names = names.iter().map(|(name, kind)| format!("{}:{name}", if *kind { "IP" } else { "DNS" }));
        Err(format!("{self} is not valid for name {wanted:?}, only for {:?}", names.collect::<Vec<_>>()))
    }

    fn content(&self) -> &TbsCertificate {
        self.parsed.tbs_certificate()
    }
}

impl Display for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the certificate of {}", self.content().subject())
    }
}

/// `*.` stands for one label, under a domain of two or more.
fn covers(name: &str, wanted: &str, is_address: bool) -> bool {
    let (name, wanted) = (name.trim_end_matches('.'), wanted.trim_end_matches('.'));
    match name.strip_prefix("*.").filter(|domain| domain.contains('.') && !is_address) {
        Some(domain) => wanted.split_once('.').is_some_and(|(_, own)| own.eq_ignore_ascii_case(domain)),
        None => name.eq_ignore_ascii_case(wanted),
    }
}

fn address(octets: &[u8]) -> String {
    let v4 = <[u8; 4]>::try_from(octets).map(IpAddr::from);
    v4.or(<[u8; 16]>::try_from(octets).map(IpAddr::from)).map(|it| it.to_string()).unwrap_or_default()
}

/// rustls names an algorithm by its encoding, less the tag and the length.
fn inside(algorithm: &impl Encode) -> Vec<u8> {
    algorithm.to_der().and_then(|der| Ok(AnyRef::from_der(&der)?.value().to_vec())).unwrap_or_default()
}
