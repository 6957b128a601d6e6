//! libpq's connection service files.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

/// A service's parameters and values, from the user's file or else the system's.
pub fn look_up(name: &str) -> Result<Vec<(String, String)>> {
    let named = env::var_os("PGSERVICEFILE").map(PathBuf::from);
    let own = env::home_dir().map(|home| home.join(".pg_service.conf"));
    let system = env::var_os("PGSYSCONFDIR").map(|it| PathBuf::from(it).join("pg_service.conf"));
    let [own, system] = [own, system].map(|path| path.filter(|path| path.exists()));
    for path in [named.or(own), system].into_iter().flatten() {
        let context = || format!("cannot use the service file {path:?}");
        let file = fs::read_to_string(&path).with_context(context)?;
        if let Some(service) = section(&file, name).with_context(context)? {
            return Ok(service);
        }
    }
    // Only libpq knows the system's directory that it was built with.
    bail!(
        "service {name:?} is not defined; name its file in PGSERVICEFILE, or its directory in PGSYSCONFDIR"
    )
}

fn section(file: &str, name: &str) -> Result<Option<Vec<(String, String)>>> {
    let heading = format!("[{name}]");
    let mut lines = (1..).zip(file.lines().map(str::trim));
    if !lines.any(|(_, line)| line.starts_with(&heading)) {
        return Ok(None);
    }
    let pair = |(number, line): (usize, &str)| {
        let (parameter, value) = (line.split_once('='))
            .filter(|(parameter, _)| !parameter.contains([' ', ':']))
            .with_context(|| format!("line {number} is not parameter=value"))?;
        ensure!(
            parameter != "service",
            "line {number} names another service"
        );
        Ok((parameter.to_owned(), value.to_owned()))
    };
    lines
        .take_while(|(_, line)| !line.starts_with('['))
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
        .map(pair)
        .collect::<Result<_>>()
        .map(Some)
}
