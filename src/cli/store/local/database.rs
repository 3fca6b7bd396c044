//! The SQLite file: its format, opening it, and transactions.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};
use tokio::sync::watch;

use super::folder::DATABASE;
use super::tables::{SCHEMA, Tables};
use crate::cli::words::file_trouble;

const FORMAT: i32 = 1;
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Roll");
/// For another process's write.
const PATIENCE: Duration = Duration::from_secs(10);
/// An intent must outlast a power cut, and a deleted Secret must be gone.
const SETTINGS: &str = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = FAST";

pub struct Database {
    pub path: PathBuf,
    /// Random, so that the hosts can tell two stores apart.
    pub id: String,
    connection: Mutex<Connection>,
    /// How this process's last write ended. After damage, it makes no other.
    last_write: watch::Sender<Option<Fault>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// The object has changed or gone.
    Conflict,
    /// The object is invalid.
    Refused(String),
    Damaged(String),
    /// Such as a full disk, which may pass.
    Failed(String),
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            // Or a table is missing, or a column holds what it should not.
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) | None => {
                Self::Damaged(error.to_string())
            }
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
                Self::Failed(format!("{error}; another process is using it, so try again"))
            }
            Some(ErrorCode::DiskFull) => Self::Failed(format!("{error}; free some space")),
            Some(_) => Self::Failed(format!("{error}; check its permissions and its disk")),
        }
    }
}

impl Fault {
    pub fn explain(&self, path: &Path) -> String {
        let path = path.display();
        match self {
            Self::Conflict => "the object has changed".into(),
            Self::Refused(why) => why.clone(),
            Self::Damaged(why) => format!(
                "{path} is damaged ({why}), and has been left alone; restore its folder from a backup, or move \
                 that away to start anew"
            ),
            Self::Failed(why) => {
                format!("cannot use {path}: {why}; check its disk and its permissions, and try again")
            }
        }
    }
}

impl Database {
    pub fn open(folder: &Path) -> Result<Arc<Self>, String> {
        let path = folder.join(DATABASE);
        let (connection, id) = connect(&path).map_err(|fault| fault.explain(&path))?;
        Ok(Arc::new(Self {
            path,
            id,
            connection: Mutex::new(connection),
            last_write: watch::Sender::new(None),
        }))
    }

    pub fn explain(&self, fault: &Fault) -> String {
        fault.explain(&self.path)
    }

    /// Changes with each write of this process.
    pub fn last_write(&self) -> watch::Receiver<Option<Fault>> {
        self.last_write.subscribe()
    }

    pub async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Tables) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        self.transact(false, work).await
    }

    /// It goes on if the caller stops waiting.
    pub async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Tables) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        self.transact(true, work).await
    }

    async fn transact<T: Send + 'static>(
        self: &Arc<Self>,
        writes: bool,
        work: impl FnOnce(&Tables) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        let database = self.clone();
        let blocking = move || {
            let mut connection = database.connection.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(damage @ Fault::Damaged(_)) = &*database.last_write.borrow() {
                return Err(damage.clone());
            }
            let behavior =
                if writes { TransactionBehavior::Immediate } else { TransactionBehavior::Deferred };
            let outcome =
                connection.transaction_with_behavior(behavior).map_err(Fault::from).and_then(|it| {
                    let outcome = work(&Tables(&it))?;
                    it.commit()?;
                    Ok(outcome)
                });
            match &outcome {
                Ok(_) if writes => drop(database.last_write.send_replace(None)),
                Err(fault @ Fault::Failed(_)) if writes => {
                    drop(database.last_write.send_replace(Some(fault.clone())))
                }
                Err(fault @ Fault::Damaged(_)) => {
                    connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).ok();
                    database.last_write.send_replace(Some(fault.clone()));
                }
                _ => {}
            }
            outcome
        };
        tokio::task::spawn_blocking(blocking).await.map_err(|error| Fault::Failed(error.to_string()))?
    }
}

fn connect(path: &Path) -> Result<(Connection, String), Fault> {
    let failed = |error: std::io::Error| Fault::Failed(file_trouble(&error));
    if !path.try_exists().map_err(failed)? {
        create(path)?;
    }
    // SQLite would take it for a new one, and delete its log.
    if path.metadata().map_err(failed)?.len() == 0 {
        return Err(Fault::Damaged("it is empty".into()));
    }
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.busy_timeout(PATIENCE)?;
    // Closing would otherwise write to a file that turns out to be damaged, or newer.
    connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let number = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    if number("application_id")? != APPLICATION_ID {
        return Err(Fault::Damaged("it is not a store of Rollgate".into()));
    }
    let format = number("user_version")?;
    if format != FORMAT {
        return Err(Fault::Failed(format!(
            "it has format {format}, and this version of Rollgate knows only format {FORMAT}; upgrade Rollgate, or \
             name another folder with --state"
        )));
    }
    let verdict: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if verdict != "ok" {
        return Err(Fault::Damaged(verdict.lines().last().unwrap_or_default().into()));
    }
    let id = connection.query_row("SELECT id FROM store", [], |row| row.get(0))?;
    connection.execute_batch(SETTINGS)?;
    connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    Ok((connection, id))
}

/// Whole or not at all. Of several that try at once, the first wins.
fn create(path: &Path) -> Result<(), Fault> {
    let failed = |error: std::io::Error| Fault::Failed(file_trouble(&error));
    let folder = path.parent().unwrap_or(path);
    let draft =
        tempfile::Builder::new().prefix(&format!("{DATABASE}.")).tempfile_in(folder).map_err(failed)?;
    let connection = Connection::open(draft.path())?;
    connection.execute_batch(&format!(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA application_id = {APPLICATION_ID};
         PRAGMA user_version = {FORMAT}; {SCHEMA}"
    ))?;
    connection.execute("INSERT INTO store VALUES (?)", [uuid::Uuid::new_v4().to_string()])?;
    connection.pragma_update(None, "journal_mode", "WAL")?;
    connection.close().map_err(|(_, error)| error)?;
    draft.as_file().sync_all().map_err(failed)?;
    // Closed first: closing any descriptor of a file drops this process's locks on it.
    match draft.into_temp_path().persist_noclobber(path) {
        Err(refused) if refused.error.kind() != std::io::ErrorKind::AlreadyExists => {
            Err(failed(refused.error))
        }
        _ => std::fs::File::open(folder).and_then(|folder| folder.sync_all()).map_err(failed),
    }
}
