//! Text in another notation. A result is marked, so that a request does not escape it a second time.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ring::digest;

use super::{Arguments, Context, Table};
use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::limits::{READ, TEXT};
use crate::plan::template::value::{Draft, JsonStyle, Origin, Text, Value, parse_json};

/// All that a URL gives no meaning to stays as it is.
pub const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub const FILTERS: Table = &[
    (&["safe"], |cx, value, _| {
        marked(&cx.read(value)?, if cx.is_file() { Origin::Markup } else { Origin::Safe })
    }),
    (&["escape", "e"], |cx, value, _| escaped(cx, value).map(Value::Text)),
    (&["urlencode"], urlencode),
    (&["quote"], |cx, value, _| {
        let text = cx.read(&if let Value::Null = value { "".into() } else { value.clone() })?;
        let is_plain =
            !text.is_empty() && text.bytes().all(|c| c.is_ascii_alphanumeric() || b"_@%+=:,./-".contains(&c));
        marked(
            &if is_plain { text.to_string() } else { format!("'{}'", text.replace('\'', r#"'"'"'"#)) },
            Origin::Data,
        )
    }),
    (&["b64encode"], |cx, value, args| Ok(alphabet(args)?.encode(cx.read(value)?.as_bytes()).into())),
    (&["b64decode"], |cx, value, args| {
        let digits = cx.read(value)?.replace(['\n', '\r', ' '], "");
        let text = alphabet(args)?.decode(digits).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        text.map(Value::from).ok_or_else(|| Fault::about("{} is not the base64 of UTF-8 text", &[value]))
    }),
    (&["hash"], |cx, value, args| hash(cx, value, &args.text_or("hashtype", "sha1")?)),
    (&["sha1", "checksum"], |cx, value, _| hash(cx, value, "sha1")),
    (&["md5"], |cx, value, _| hash(cx, value, "md5")),
    (&["fromjson", "from_json"], |cx, value, _| {
        let text = value.text()?;
        cx.meter.spend(text.len() / READ)?;
        let marks = text.bytes().filter(|byte| matches!(byte, b',' | b'[' | b'{'));
        cx.meter.spend(marks.map(|mark| if mark == b',' { 2 } else { 6 }).sum())?;
        parse_json(text).map_err(|error| Fault::new("the text is not JSON").citing(error))
    }),
    (&["tojson"], |cx, value, args| {
        let indent = match args.given("indent") {
            Some(Value::Bool(is_indented)) if !cx.is_file() => is_indented.then_some(2),
            width => width.map(|width| width.count()).transpose()?,
        };
        let style =
            JsonStyle { sorts_keys: true, is_ascii: cx.is_file(), is_safe_in_html: true, ..python(indent) };
        let json = style.text(value, &cx.meter)?;
        if cx.is_file() { marked(&json, Origin::Markup) } else { Ok(json.into()) }
    }),
    (&["to_json"], |cx, value, args| to_json(cx, value, args.named("indent"), args.named("sort_keys"), args)),
    (&["to_nice_json"], |cx, value, args| {
        let (indent, sorts_keys) =
            (args.take("indent").unwrap_or(4.into()), args.take("sort_keys").unwrap_or(true.into()));
        to_json(cx, value, Some(indent), Some(sorts_keys), args)
    }),
    (&["pprint"], |cx, value, _| match cx.is_file() {
        true => Err(Fault::new("it is not supported in a file; use to_nice_json")),
        false => python(Some(4)).text(value, &cx.meter).map(Value::Text),
    }),
];

fn marked(text: &str, origin: Origin) -> Outcome {
    TEXT.check(text.len()).map(|()| Text::new(text, origin).into())
}

pub fn escaped(context: &Context, value: &Value) -> Outcome<Text> {
    let text = context.read(value)?;
    if matches!(text.origin(), Origin::Safe | Origin::Markup) {
        return Ok(text);
    }
    let mut draft = Draft::new(&context.meter);
    draft.write(&markup(&text))?;
    Ok(draft.finish_as(Origin::Markup))
}

pub fn markup(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&#34;")
        .replace('\'', "&#39;")
}

fn alphabet(arguments: &mut Arguments) -> Outcome<&'static base64::engine::GeneralPurpose> {
    if !arguments.text_or("encoding", "utf-8")?.eq_ignore_ascii_case("utf-8") {
        return Err(Fault::new("the encoding must be utf-8"));
    }
    Ok(if arguments.flag("urlsafe") { &BASE64_URL_SAFE } else { &BASE64_STANDARD })
}

fn urlencode(context: &Context, value: &Value, _: &mut Arguments) -> Outcome {
    const RESERVED_IN_PATH: &AsciiSet = &RESERVED.remove(b'/');
    let encoded = |value: &Value, reserved| {
        let (text, mut draft) = (context.read(value)?, Draft::new(&context.meter));
        utf8_percent_encode(&text, reserved).try_for_each(|part| draft.write(part))?;
        Ok::<_, Fault>(draft.finish_as(Origin::Url))
    };
    let pairs = match value {
        Value::Dict(_) => context.entries(value)?,
        Value::List(_) => super::maps::pairs(context, value)?,
        Value::Null if !context.is_file() => Vec::new(),
        _ => return encoded(value, RESERVED_IN_PATH).map(Value::Text),
    };
    let mut draft = Draft::new(&context.meter);
    let pairs = pairs.iter().filter(|(_, value)| context.is_file() || !matches!(value, Value::Null));
    for (at, (key, value)) in pairs.enumerate() {
        for (separator, part) in [(if at == 0 { "" } else { "&" }, key), ("=", value)] {
            let part = encoded(part, RESERVED)?;
            draft.push(separator, Origin::Source)?;
            draft.push(&part.replace("%20", if context.is_file() { "+" } else { "%20" }), Origin::Url)?;
        }
    }
    Ok(draft.finish().into())
}

fn hash(context: &Context, value: &Value, name: &str) -> Outcome {
    context.meter.spend(20)?;
    let text = context.read(value)?;
    let of = |algorithm| digest::digest(algorithm, text.as_bytes()).as_ref().to_vec();
    let bytes = match name {
        "md5" => md5::compute(text.as_bytes()).to_vec(),
        "sha1" => of(&digest::SHA1_FOR_LEGACY_USE_ONLY),
        "sha256" => of(&digest::SHA256),
        "sha384" => of(&digest::SHA384),
        "sha512" => of(&digest::SHA512),
        _ => return Err(Fault::new("the hash must be md5, sha1, sha256, sha384 or sha512")),
    };
    Ok(hex::encode(bytes).into())
}

fn python(indent: Option<usize>) -> JsonStyle<'static> {
    JsonStyle { indent, separators: (if indent.is_some() { "," } else { ", " }, ": "), ..JsonStyle::COMPACT }
}

fn to_json(
    context: &Context,
    value: &Value,
    indent: Option<Value>,
    sorts_keys: Option<Value>,
    rest: &mut Arguments,
) -> Outcome {
    let indent =
        indent.filter(|indent| !matches!(indent, Value::Null)).map(|indent| indent.count()).transpose()?;
    let separators = rest.named("separators").map(|separators| context.items(&separators)).transpose()?;
    let style = JsonStyle {
        sorts_keys: sorts_keys.is_some_and(|flag| flag.is_truthy()),
        is_ascii: rest.named("ensure_ascii").is_none_or(|flag| flag.is_truthy()),
        separators: match separators.as_ref().map(|separators| &separators[..]) {
            Some([after_item, after_key]) => (after_item.text()?, after_key.text()?),
            Some(_) => return Err(Fault::new("separators must be a pair")),
            None => python(indent).separators,
        },
        ..python(indent)
    };
    style.text(value, &context.meter).map(Value::Text)
}
