use std::path::PathBuf;
use std::sync::Arc;

use futures::StreamExt;
use serde_json::json;

use super::manifest::{Files, Manifests};
use super::{Exit, Failure, Options, Outcome, live_fleet, output};
use crate::api::{Endpoint, HostFleet, Jump};
use crate::host::{ScannedKey, Scanner};
use crate::plan::{Fleet, Usage};

const CONCURRENT_HOSTS: usize = 32;
/// sshd starts to drop connections when ten have not logged in yet.
const CONCURRENT_BEHIND_JUMP: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// The HostFleet [default: the only one in the files, or else "default"]
    fleet: Option<String>,
    /// Take the HostFleet from a file, a folder or - rather than from the cluster; may be repeated
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
}

pub async fn run(args: Args, options: &Options) -> Outcome {
    let fleet = if args.filename.is_empty() {
        let name = args.fleet.as_deref().unwrap_or("default");
        live_fleet::fetch(&options.objects().await?, name).await?
    } else {
        let object = from_files(args, options)?;
        let nodes = match object.spec.nodes {
            Some(_) => live_fleet::nodes(&options.objects().await?, &object).await?,
            None => Vec::new(),
        };
        live_fleet::validated(&object, &nodes)?
    };
    let mut found = Vec::new();
    let (mut scanner, mut concurrency) = (Ok(Scanner::default()), CONCURRENT_HOSTS);
    if let Some(Jump { address, port, .. }) = fleet.spec.ssh.as_ref().and_then(|ssh| ssh.jump.as_ref()) {
        let login = Endpoint { address: address.clone(), port: *port, user: String::new() };
        found.push(("(jump host)", Scanner::default().scan(&login).await));
        (scanner, concurrency) = (through_jump(&fleet, options).await, CONCURRENT_BEHIND_JUMP);
    }
    if let Ok(scanner) = &scanner {
        let hosts = fleet.inventory.with_auxiliaries().filter(|host| host.out_of_service.is_none());
        let scans = hosts.map(|host| async { (host.name.as_str(), scanner.scan(&host.endpoint).await) });
        found.extend(futures::stream::iter(scans).buffered(concurrency).collect::<Vec<_>>().await);
    }

    let width = found.iter().map(|(name, _)| name.len()).max().unwrap_or_default();
    for (name, key) in &found {
        let said = key.as_ref().map_or_else(|why| format!("FAILED: {why}"), |key| key.fingerprint.clone());
        output::note(format_args!("{name:width$}  {said}"));
    }
    let keys: Vec<_> = found.iter().filter_map(|(name, key)| Some((name, key.as_ref().ok()?))).collect();
    if options.wants_json() {
        let entry = |(name, key): &(_, &ScannedKey)| json!({"host": name, "fingerprint": key.fingerprint, "line": key.line});
        output::json(&keys.iter().map(entry).collect::<Vec<_>>())?;
    } else {
        output::lines(&keys.iter().map(|(_, key)| key.line.clone()).collect::<Vec<_>>())?;
    }
    if !keys.is_empty() {
        output::note(
            "\nNothing has been trusted. Before these lines go into the fleet's Secret, compare each\n\
             fingerprint with what the host's own console says: ssh-keygen -lf /etc/ssh/ssh_host_TYPE_key.pub",
        );
    }
    if let Err(why) = &scanner {
        output::note(format_args!(
            "\nThe hosts behind the jump host are scanned once the Secret lets you log in to it: {why}"
        ));
    }
    Ok(if scanner.is_ok() && keys.len() == found.len() { Exit::Success } else { Exit::Trouble })
}

/// The login key is never offered to a jump host that `known_hosts` does not vouch for.
async fn through_jump(fleet: &Arc<Fleet>, options: &Options) -> Result<Scanner, Failure> {
    let needs = fleet.secrets.iter().filter(|need| need.usage == Usage::Ssh);
    let reach = live_fleet::reach(&options.objects().await?, fleet, needs).await?;
    let machine = reach.machine(&Endpoint::default(), None)?;
    Ok(Scanner::through(&machine.jump.ok_or("the fleet has no jump host")?, &machine.credentials).await?)
}

fn from_files(args: Args, options: &Options) -> Result<HostFleet, Failure> {
    let files = Files { filename: args.filename, recursive: false };
    let manifests = Manifests::read(&files, options.namespace.as_deref().unwrap_or("default"))?;
    if let Some(error) = manifests.errors.first() {
        return Err(error.describe("error").into());
    }
    let named =
        manifests.of_kind("HostFleet").filter(|it| args.fleet.as_ref().is_none_or(|name| *name == it.name));
    match named.filter_map(|document| document.stored.clone()).collect::<Vec<_>>().as_slice() {
        [fleet] => Ok(serde_json::from_value(fleet.clone())?),
        [] => Err("these files have no such HostFleet".into()),
        _ => Err("these files have several HostFleets; name one".into()),
    }
}
