use std::sync::Arc;

use serde::Deserialize;

use super::{Answer, http};
use crate::api::Strings;
use crate::plan::template::{Scope, Value};
use crate::plan::{HttpCall, listed};
use crate::reach::Reach;

#[derive(Deserialize)]
struct Response {
    data: Data,
}

#[derive(Deserialize)]
#[serde(tag = "resultType", content = "result", rename_all = "lowercase")]
enum Data {
    Vector(Vec<Sample>),
    Scalar((f64, String)),
}

#[derive(Deserialize)]
struct Sample {
    metric: Strings,
    value: (f64, String),
}

struct Series {
    labels: Strings,
    value: f64,
}

pub async fn ask(reach: &Reach, call: &HttpCall) -> Result<Answer, String> {
    let reply = http::fetch(reach, call).await?;
    if reply.status != 200 {
        return Err(http::summarize(call, &reply));
    }
    let samples = match serde_json::from_str(&reply.body) {
        Ok(Response { data: Data::Vector(samples) }) => samples,
        Ok(Response { data: Data::Scalar(value) }) => vec![Sample { metric: Strings::new(), value }],
        Err(_) => return Err("the reply is not the instant vector or scalar of a Prometheus query".into()),
    };
    let read = |sample: Sample| match sample.value.1.parse::<f64>() {
        Ok(value) if !value.is_nan() => Ok(Series { labels: sample.metric, value }),
        Ok(_) | Err(_) => Err("a series has a value that is not a number".to_owned()),
    };
    let series = samples.into_iter().map(read).collect::<Result<Vec<_>, _>>()?;
    let passes = !series.is_empty() && series.iter().all(|series| series.value != 0.0);
    let summary = match series.len() {
        0 => "no series".into(),
        count if call.auth_secret.is_some() => format!("{count} series"),
        _ => format!("values {}", listed(series.iter().map(|series| series.value))),
    };
    let fields = |Series { labels, value }| {
        Value::from_pairs([("labels", Arc::new(labels).into()), ("value", Value::Float(value))])
    };
    let series = Value::from_items(series.into_iter().map(fields));
    Ok(Answer::new(passes, summary, Scope::default().with("series", series), None))
}
