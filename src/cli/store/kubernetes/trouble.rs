//! Each failure of the API server as one sentence with the way out.

use std::error::Error;

use kube::runtime::watcher;

use crate::cli::store::Trouble;
use crate::cli::store::objects::unreadable;

/// Its address.
#[derive(Clone)]
pub struct Server(pub String);

impl Server {
    pub fn trouble(&self, error: &watcher::Error) -> Trouble {
        use watcher::Error::{InitialListFailed, WatchFailed, WatchStartFailed};
        match error {
            InitialListFailed(cause) | WatchStartFailed(cause) | WatchFailed(cause) => match cause {
                kube::Error::Api(status) if status.code == 403 => Trouble::Lasting(self.explain(cause)),
                _ => Trouble::Passing(self.explain(cause)),
            },
            other => Trouble::Passing(other.to_string()),
        }
    }

    pub fn explain(&self, error: &kube::Error) -> String {
        let (server, status) = match error {
            kube::Error::Api(status) => (&self.0, status),
            kube::Error::SerdeError(_) => return unreadable(&root_cause(error)),
            // Nothing was sent, so the network is not to blame.
            kube::Error::BuildRequest(_) => return format!("{}; check the name and -n", root_cause(error)),
            _ => return self.unreachable(&root_cause(error)),
        };
        let why = status.message.split_once("is forbidden: ").map_or(&*status.message, |(_, why)| why);
        match status.code {
            401 => format!("the cluster at {server} does not accept your credentials; log in again"),
            403 => format!(
                "no permission: {why}; ask for a role that allows it, or choose another -n or --context"
            ),
            404 if !names_an_object(status) => format!(
                "the cluster at {server} lacks Rollgate's CRDs; install them with: \
                 rollgate crds | kubectl apply --server-side -f -"
            ),
            404 => format!("{}; create it, or choose another -n", status.message),
            429 | 500.. => {
                format!("{}; try again, or see whether kubectl can use the cluster", status.message)
            }
            409 => format!("{}; run this again", status.message),
            _ => format!("{}; mend the manifest or the flags, and run this again", status.message),
        }
    }

    pub fn unreachable(&self, cause: &str) -> String {
        let Self(server) = self;
        format!(
            "cannot reach the cluster at {server}: {cause}; check the network, or choose another --context"
        )
    }
}

/// A 404 for a whole kind names none.
pub fn names_an_object(status: &kube::core::Status) -> bool {
    status.details.as_ref().is_some_and(|details| !details.name.is_empty())
}

pub fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
