//! Turns a reply into the text that it stands for. One that is partial or cannot be read is an error, since a
//! word that is missing from it would pass for good news.

use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderName, TRANSFER_ENCODING};
use serde::de::IgnoredAny;

use crate::host::MAX_REPLY;

/// The error continues "the reply of HOST".
pub fn text(headers: &HeaderMap, mut bytes: Vec<u8>) -> Result<String, String> {
    // As for HEAD, whose headers describe a body that is not sent.
    if bytes.is_empty() {
        return Ok(String::new());
    }
    let transfer = list(headers, TRANSFER_ENCODING, ',');
    for coding in list(headers, CONTENT_ENCODING, ',').iter().chain(&transfer).rev() {
        bytes = match coding.as_str() {
            "gzip" | "x-gzip" => unpack(MultiGzDecoder::new(&*bytes))?,
            "deflate" => unpack(ZlibDecoder::new(&*bytes))?,
            "br" | "zstd" | "compress" => {
                return Err(format!("is packed with {coding}, which is not supported"));
            }
            // Servers also put "none" or a charset here.
            _ => bytes,
        };
    }
    let content_type = list(headers, CONTENT_TYPE, ';');
    let charset = content_type.iter().find_map(|part| part.strip_prefix("charset="));
    let declared =
        charset.and_then(|label| Encoding::for_label_no_replacement(label.trim_matches('"').as_bytes()));
    let (text, encoding, is_damaged) = declared.unwrap_or(UTF_8).decode(&bytes);

    let kind = content_type.first().map_or("text/plain", String::as_str);
    let is_text = kind.starts_with("text/") || kind.ends_with("json") || kind.ends_with("xml");
    if is_text && (text.contains('\0') || (is_damaged && charset.is_some() && declared.is_none())) {
        return Err(format!("is not text in {}", encoding.name()));
    }
    // A wrong Content-Length, or none and a connection that ends early, shows only in the content.
    let is_cut = || serde_json::from_str::<IgnoredAny>(&text).is_err_and(|error| error.is_eof());
    if kind.ends_with("json") && text.trim_start().starts_with(['{', '[']) && is_cut() {
        return Err("ends in the middle of its JSON".into());
    }
    Ok(text.into_owned())
}

fn list(headers: &HeaderMap, name: HeaderName, separator: char) -> Vec<String> {
    let values = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(separator)).map(|part| part.trim().to_ascii_lowercase()).collect()
}

fn unpack(packed: impl Read) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    match packed.take(MAX_REPLY as u64 + 1).read_to_end(&mut bytes) {
        Ok(length) if length > MAX_REPLY => Err(format!("unpacks to more than {} MiB", MAX_REPLY >> 20)),
        Ok(_) => Ok(bytes),
        Err(error) => Err(format!("cannot be unpacked: {error}")),
    }
}
