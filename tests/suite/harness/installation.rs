//! A private copy of a PostgreSQL installation, whose files a test may change.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::checkout::repository;
use super::cluster::{Cluster, stdout_of, unique_name};

pub struct Installation {
    /// Stands for `/`, so it serves as a DESTDIR.
    pub root: PathBuf,
    pub bindir: PathBuf,
    pg_config: Option<String>,
}

impl Installation {
    /// The server under test, with no file of the extension's.
    pub fn bare() -> Self {
        Self::copy(None)
    }

    /// Likewise, for another server.
    pub fn bare_of(pg_config: String) -> Self {
        Self::copy(Some(pg_config))
    }

    /// Replaces any files of the extension's with today's build. No server may be running.
    pub fn install_extension(&self) {
        stdout_of(script(&self.root, self.pg_config.as_deref()).arg("debug"));
    }

    /// As `Cluster::create`.
    pub fn cluster(&self, settings: &[&str]) -> Cluster {
        Cluster::create_with(Some(self.bindir.clone()), settings)
    }

    fn copy(pg_config: Option<String>) -> Self {
        // Beside the clusters, where their owner can reach it.
        let root = Cluster::shared().home().with_file_name(unique_name("root"));
        let bindir = stdout_of(&mut script(&root, pg_config.as_deref()));
        Self {
            root,
            bindir: bindir.trim().into(),
            pg_config,
        }
    }
}

impl Drop for Installation {
    fn drop(&mut self) {
        // `scripts/with-server` sweeps up in any case.
        let _ = fs::remove_dir_all(&self.root);
    }
}

fn script(root: &Path, pg_config: Option<&str>) -> Command {
    let mut script = Command::new(repository().join("scripts/copy-server"));
    script.arg(root);
    script.envs(pg_config.map(|path| ("PG_CONFIG", path)));
    script
}
