//! `dashboard`: a read-only page on loopback.

mod map;
mod page;
mod timeline;

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, RawQuery, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use maud::{Markup, html};
use serde_json::json;
use tokio::net::TcpListener;

use self::page::{Home, page};
use self::timeline::{Showing, timeline};
use super::history::{History, whole_output};
use super::output::{self, printed_lines};
use super::store::Objects;
use super::view::verdict;
use super::words::now;
use super::{Exit, Failure, Options, Outcome, overview};
use crate::api::{Lifecycle, OperationRecord};

/// Of whole outputs, in a file. Those of failed steps come first.
const ROOM_IN_A_FILE: usize = 8 << 20;
const POLICY: &str = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; \
                      img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

#[derive(clap::Args)]
pub struct Args {
    /// On 127.0.0.1; 0 picks one that is free
    #[arg(long, default_value = "3100")]
    port: u16,
}

struct Server {
    objects: Objects,
    options: Options,
    /// The path that all others are below. It is random, since other users of this machine can reach the port too.
    root: String,
}

type Shared = State<Arc<Server>>;

pub async fn run(Args { port }: Args, options: &Options) -> Outcome {
    let objects = options.objects().await?;
    overview::fleets(&objects, &[], None).await?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener
        .map_err(|error| format!("cannot listen on port {port}: {error}; choose another with --port"))?;
    let root = format!("/{}/", uuid::Uuid::new_v4().simple());
    let url = format!("http://{}{root}", listener.local_addr()?);
    let script = || async { ([(header::CONTENT_TYPE, "text/javascript")], include_str!("refresh.js")) };
    let routes = Router::new()
        .route(&root, get(fleets))
        .route(&format!("{root}refresh.js"), get(script))
        .route(&format!("{root}operations/{{name}}"), get(operation))
        .route(&format!("{root}output/{{record}}"), get(whole));
    let server = Arc::new(Server { objects, options: options.clone(), root });
    output::lines(&[if options.wants_json() { json!({"url": url}).to_string() } else { url }])?;
    output::note("It shows what you may see, to whoever has this address. Ctrl-C ends it.");
    axum::serve(listener, routes.layer(from_fn(guard)).with_state(server)).await?;
    Ok(Exit::Success)
}

/// Another site's name may be made to lead to this address. The port is not judged, so that it can be forwarded.
async fn guard(request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let name = host.parse::<http::uri::Authority>().map(|it| it.host().to_owned()).unwrap_or_default();
    let mut response = match &*name {
        "127.0.0.1" | "localhost" => next.run(request).await,
        _ => {
            (StatusCode::MISDIRECTED_REQUEST, "It answers only to 127.0.0.1 and localhost.\n").into_response()
        }
    };
    response.headers_mut().extend(
        [
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "no-referrer"),
            (header::CACHE_CONTROL, "no-store"),
        ]
        .map(|(name, value)| (name, HeaderValue::from_static(value))),
    );
    response
}

impl Server {
    fn answer(&self, title: &str, body: Result<Markup, Failure>) -> Response {
        let status = if body.is_ok() { StatusCode::OK } else { StatusCode::BAD_GATEWAY };
        let body = body.unwrap_or_else(|why| html! { p.bad { (why.to_string()) } });
        let place = format!("namespace {} of {}", self.objects.namespace, self.objects.store.whereabouts());
        (status, Html(page(title, Home::Served(&self.root), &place, &body))).into_response()
    }
}

fn parameters(query: Option<String>) -> HashMap<String, String> {
    url::form_urlencoded::parse(query.unwrap_or_default().as_bytes()).into_owned().collect()
}

async fn fleets(State(server): Shared, RawQuery(query): RawQuery) -> Response {
    let (objects, group) = (&server.objects, parameters(query).remove("group"));
    let draw = async {
        let fleets = overview::current_fleets(objects, &objects.list(None).await?, None).await?;
        Ok(map::fleets(&fleets, group.as_deref(), &server.root, now()))
    };
    server.answer("Fleets", draw.await)
}

async fn operation(State(server): Shared, Path(name): Path<String>, RawQuery(query): RawQuery) -> Response {
    let (objects, host) = (&server.objects, parameters(query).remove("host"));
    let draw = async {
        let history = History::of(objects.get(vetted(&name)?).await?, objects).await?;
        let live = objects
            .find::<OperationRecord>(&crate::controller::scribe::live_record_name(&history.operation))
            .await?;
        let live = live.and_then(|record| record.spec.live).map(|live| live.steps).unwrap_or_default();
        let showing =
            Showing { root: Some(&server.root), host: host.as_deref(), live: &live, ..Showing::default() };
        Ok(timeline(&history, &showing, &server.options, now()))
    };
    server.answer(&name, draw.await)
}

async fn whole(State(server): Shared, Path(record): Path<String>) -> Response {
    let read = async {
        let packed = server.objects.get::<OperationRecord>(vetted(&record)?).await?.spec.output;
        Ok::<_, Failure>(printed_lines(&packed.ok_or("it has no output")?.text()?).join("\n"))
    };
    read.await.map_err(|why| (StatusCode::BAD_GATEWAY, why.to_string())).into_response()
}

/// It becomes a part of a request that has the user's credentials.
fn vetted(name: &str) -> Result<&str, Failure> {
    let is_name = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    if is_name { Ok(name) } else { Err(format!("{name:?} is no object's name").into()) }
}

/// `status -o html`
pub async fn as_file(history: &History, objects: &Objects, options: &Options) -> Result<String, Failure> {
    let (mut outputs, mut room) = (HashMap::new(), ROOM_IN_A_FILE);
    let (failed, others): (Vec<_>, Vec<_>) =
        history.steps.iter().partition(|step| verdict(step.result).0 == output::Tone::Bad);
    for step in failed.into_iter().chain(others) {
        let Some((record, text)) = step.output.clone().zip(whole_output(step, objects).await?) else {
            continue;
        };
        let Some(left) = room.checked_sub(text.len()) else { break };
        room = left;
        outputs.insert(record, text);
    }
    let body = timeline(history, &Showing { outputs, ..Showing::default() }, options, now());
    Ok(page(
        history.operation.name(),
        Home::File,
        &format!("namespace {}, as of {}", objects.namespace, now()),
        &body,
    ))
}
