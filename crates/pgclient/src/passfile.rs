//! libpq's password file.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::Conninfo;

/// The file's text, which is empty if the file is not needed or cannot be used.
pub fn read(info: &Conninfo) -> String {
    let read = || {
        let named = info.get("passfile").map(PathBuf::from);
        let path = named.or_else(|| Some(std::env::home_dir()?.join(".pgpass")))?;
        if fs::metadata(&path).ok()?.permissions().mode() & 0o077 != 0 {
            tracing::warn!("ignoring {path:?}, which others can read; chmod it to 0600");
            return None;
        }
        fs::read_to_string(path).ok()
    };
    let is_needed = info.get("password").is_none();
    is_needed.then(read).flatten().unwrap_or_default()
}

/// The password of the first line that matches a host, port, database and user.
pub fn find(file: &str, wanted: [&str; 4]) -> Option<String> {
    let entries = file.lines().filter(|line| !line.starts_with('#'));
    entries.map(fields).find_map(|fields| {
        let matches = |(field, wanted): (&String, &str)| field == "*" || field == wanted;
        fields
            .iter()
            .zip(wanted)
            .all(matches)
            .then(|| fields.into_iter().nth(4))?
    })
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field) = (Vec::new(), String::new());
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => field.extend(characters.next()),
            ':' => fields.push(std::mem::take(&mut field)),
            other => field.push(other),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_whole_line_that_matches_wins() {
        let file = "#*:*:*:*:comment\r\n*\r\nh:1:d:other:no\r\nh:*:*:me:a\\:b\r\n*:*:*:*:late";
        assert_eq!(
            super::find(file, ["h", "1", "d", "me"]).as_deref(),
            Some("a:b")
        );
    }
}
