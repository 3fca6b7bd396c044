//! What a handshake offers: what OpenSSH's client does by default, and two key exchanges of FIPS servers.

use russh::client::{Config, GexParams};
use russh::keys::Algorithm;
use russh::{AlgorithmKind, Preferred, cipher, kex, mac};

const KEY_EXCHANGES: &[kex::Name] = &[
    kex::MLKEM768X25519_SHA256,
    // Before sntrup761, which costs tens of times as much, for each of a fleet's thousands of logins.
    kex::CURVE25519,
    kex::CURVE25519_PRE_RFC_8731,
    kex::SNTRUP761X25519_SHA512,
    kex::SNTRUP761X25519_SHA512_OPENSSH,
    kex::MLKEM768NISTP256_SHA256,
    kex::MLKEM1024NISTP384_SHA384,
    kex::ECDH_SHA2_NISTP256,
    kex::ECDH_SHA2_NISTP384,
    kex::ECDH_SHA2_NISTP521,
    kex::DH_G16_SHA512,
    kex::DH_GEX_SHA256,
    kex::DH_G15_SHA512,
    kex::DH_G14_SHA256,
    kex::DH_G17_SHA512,
    kex::DH_G18_SHA512,
    kex::EXTENSION_SUPPORT_AS_CLIENT,
    kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT,
];

/// Those that need no MAC come first, so a host whose only MAC is UMAC is still reached.
const CIPHERS: &[cipher::Name] = &[
    cipher::CHACHA20_POLY1305,
    cipher::AES_256_GCM,
    cipher::AES_128_GCM,
    cipher::AES_256_CTR,
    cipher::AES_192_CTR,
    cipher::AES_128_CTR,
];

/// SHA-1's collisions break its signatures, but not its HMAC.
const MACS: &[mac::Name] = &[
    mac::HMAC_SHA512_ETM,
    mac::HMAC_SHA256_ETM,
    mac::HMAC_SHA512,
    mac::HMAC_SHA256,
    mac::HMAC_SHA1_ETM,
    mac::HMAC_SHA1,
];

/// Parts of the names that OpenSSH's client leaves out too.
const WEAK: [&str; 8] = ["-sha1", "-md5", "-cbc", "-96", "arcfour", "ripemd", "ssh-dss", "ssh-rsa"];

pub fn host_keys() -> Vec<Algorithm> {
    let mut algorithms = Preferred::DEFAULT.key.to_vec();
    algorithms.retain(|algorithm| *algorithm != Algorithm::Rsa { hash: None });
    algorithms
}

/// A host that has one of the `certified` kinds shows that, rather than any of `keys`.
pub fn offering(keys: Vec<Algorithm>, certified: Vec<Algorithm>) -> Config {
    Config {
        preferred: Preferred {
            kex: KEY_EXCHANGES.into(),
            key: keys.into(),
            host_key_certificates: certified.into(),
            cipher: CIPHERS.into(),
            mac: MACS.into(),
            ..Preferred::DEFAULT
        },
        gex: GexParams::new(2048, 4096, 8192).unwrap_or_default(),
        ..Config::default()
    }
}

/// What to say of a host that offers `theirs` and none of `ours`.
pub fn mismatch(kind: &AlgorithmKind, ours: &[String], theirs: &[String]) -> String {
    let (what, setting) = match kind {
        AlgorithmKind::Kex => ("key exchange", "KexAlgorithms"),
        AlgorithmKind::Key => ("host key algorithm", "HostKeyAlgorithms"),
        AlgorithmKind::Cipher => ("cipher", "Ciphers"),
        AlgorithmKind::Mac => ("MAC", "MACs"),
        AlgorithmKind::Compression => ("compression", "Compression"),
    };
    let judged = |name: &String| match WEAK.iter().any(|part| name.contains(part)) {
        true => format!("{name} (too weak)"),
        false if name.contains("-cert-") => format!("{name} (known_hosts has no key or authority for it)"),
        false => format!("{name} (not supported)"),
    };
    let is_algorithm = |name: &&String| !name.starts_with("ext-info-") && !name.starts_with("kex-strict-");
    let theirs: Vec<_> = theirs.iter().filter(is_algorithm).map(judged).collect();
    let ours: Vec<_> = ours.iter().take(3).map(String::as_str).collect();
    format!(
        "offers no usable {what}, only {}. Add another to sshd's {setting}, such as {}",
        theirs.join(", "),
        ours.join(" or ")
    )
}
