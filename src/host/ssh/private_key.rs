//! Reads a private key in the forms that ssh-keygen, openssl and PuTTY write.

use aes::{Aes128, Aes192, Aes256};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockModeDecrypt, KeyIvInit};
use des::TdesEde3;
use pkcs8::EncryptedPrivateKeyInfoRef;
use russh::keys::{Error, PrivateKey, PublicKey, decode_secret_key};

const WRONG_PASSPHRASE: &str = "the passphrase does not unlock ssh-privatekey";
const REWRITE: &str = "ssh-keygen -p -f FILE writes it anew";

/// The library's errors are not passed on, in case one quotes the key.
pub fn read(text: &str, passphrase: Option<&str>) -> Result<PrivateKey, String> {
    // In PuTTY's form, the spaces of a comment count.
    let tidy = if text.contains("PuTTY-User-Key-File") { std::convert::identity } else { str::trim_ascii };
    let text = text.trim().lines().map(tidy).collect::<Vec<_>>().join("\n");
    let is_encrypted = match decode_secret_key(&text, None) {
        Ok(key) => return usable(key),
        Err(Error::KeyIsEncrypted) => true,
        Err(_) => text.contains("ENCRYPTED") || text.contains("\nEncryption: aes"),
    };
    if !is_encrypted {
        return Err(match PublicKey::from_openssh(&text) {
            Ok(_) => "ssh-privatekey is a public key: use the file without .pub",
            Err(_) => {
                "ssh-privatekey is not an Ed25519, ECDSA or RSA private key in OpenSSH, PEM or PuTTY form"
            }
        }
        .into());
    }
    let passphrase = passphrase.ok_or("ssh-privatekey is encrypted, and the Secret has no passphrase")?;
    // A Secret made from a file usually ends in a newline, which ssh-keygen takes for no part of it.
    let passphrase = passphrase.trim_end_matches(['\r', '\n']);
    let key = match Block::find(&text) {
        Some(Block { label, cipher: Some(cipher), bytes }) => {
            let plain = BASE64_STANDARD.encode(decrypt(cipher, &bytes, passphrase)?);
            decode_secret_key(&format!("-----BEGIN {label}\n{plain}\n-----END {label}"), None)
        }
        Some(Block { label, bytes, .. })
            if label.starts_with("ENCRYPTED") && EncryptedPrivateKeyInfoRef::try_from(&*bytes).is_err() =>
        {
            return Err(format!("ssh-privatekey is encrypted in a way that is not supported: {REWRITE}"));
        }
        _ => decode_secret_key(&text, Some(passphrase)),
    };
    usable(key.map_err(|_| WRONG_PASSPHRASE)?)
}

fn usable(key: PrivateKey) -> Result<PrivateKey, String> {
    let public = key.public_key().key_data();
    if public.is_ed25519() || public.is_ecdsa() || public.is_rsa() {
        return Ok(key);
    }
    Err(format!("ssh-privatekey is of type {}: use an Ed25519, ECDSA or RSA key", key.algorithm()))
}

/// A key in PEM.
struct Block<'a> {
    label: &'a str,
    /// The header `DEK-Info`: a cipher's name, a comma and its IV.
    cipher: Option<&'a str>,
    bytes: Vec<u8>,
}

impl<'a> Block<'a> {
    fn find(text: &'a str) -> Option<Self> {
        let mut lines = text.lines().skip_while(|line| !line.ends_with("PRIVATE KEY-----"));
        let label = lines.next()?.strip_prefix("-----BEGIN ")?;
        let (headers, body): (Vec<_>, Vec<_>) =
            lines.take_while(|line| !line.starts_with("-----")).partition(|line| line.contains(':'));
        let cipher = headers.into_iter().find_map(|line| line.strip_prefix("DEK-Info: "));
        Some(Self { label, cipher, bytes: BASE64_STANDARD.decode(body.concat()).ok()? })
    }
}

/// OpenSSL's traditional encryption, of which the library knows only RSA under AES-128.
fn decrypt(cipher: &str, bytes: &[u8], passphrase: &str) -> Result<Vec<u8>, String> {
    let (name, hex) = cipher.split_once(',').unwrap_or((cipher, ""));
    let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
    let iv: Vec<u8> = (0..hex.len()).step_by(2).map_while(byte).collect();
    let salted = [passphrase.as_bytes(), &iv[..iv.len().min(8)]].concat();
    let first = md5::compute(&salted).0;
    let key = [first, md5::compute([&first[..], &salted].concat()).0].concat();
    let plain = match name {
        "AES-128-CBC" => unchain::<cbc::Decryptor<Aes128>>(&key[..16], &iv, bytes),
        "AES-192-CBC" => unchain::<cbc::Decryptor<Aes192>>(&key[..24], &iv, bytes),
        "AES-256-CBC" => unchain::<cbc::Decryptor<Aes256>>(&key, &iv, bytes),
        "DES-EDE3-CBC" => unchain::<cbc::Decryptor<TdesEde3>>(&key[..24], &iv, bytes),
        _ => {
            return Err(format!(
                "ssh-privatekey is encrypted with {name}, which is not supported: {REWRITE}"
            ));
        }
    };
    plain.ok_or_else(|| WRONG_PASSPHRASE.into())
}

fn unchain<C: KeyIvInit + BlockModeDecrypt>(key: &[u8], iv: &[u8], bytes: &[u8]) -> Option<Vec<u8>> {
    Some(C::new_from_slices(key, iv).ok()?.decrypt_padded::<Pkcs7>(&mut bytes.to_vec()).ok()?.to_vec())
}
