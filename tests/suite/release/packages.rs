//! The packages install into a server that has never seen the checkout, and do the main job there.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{VERSION, prepared};
use crate::harness::*;

/// The one package for the server under test whose name begins and ends so.
#[track_caller]
fn package(beginning: &str, end: &str) -> PathBuf {
    let directory = PathBuf::from(prepared("PACKAGES"));
    let mut verify = Command::new("sha256sum");
    let verified = stdout_of(
        verify
            .args(["--check", "SHA256SUMS"])
            .current_dir(&directory),
    );
    let names = verified
        .lines()
        .filter_map(|line| line.strip_suffix(": OK"));
    let names: Vec<_> = names
        .filter(|name| name.starts_with(beginning) && name.ends_with(end))
        .collect();
    assert_eq!(names.len(), 1, "{verified}");
    directory.join(names[0])
}

/// The directory that the tarball unpacks to.
fn unpack_tarball(into: &Path) -> PathBuf {
    let tarball = package(
        &format!("pg_policy-{VERSION}-pg{}-", server_major()),
        ".tar.gz",
    );
    stdout_of(
        Command::new("tar")
            .arg("-xf")
            .arg(tarball)
            .current_dir(into),
    );
    fs::read_dir(into).unwrap().next().unwrap().unwrap().path()
}

/// dpkg, with its files and its database under `root`.
fn dpkg(root: &Path) -> Command {
    let mut dpkg = Command::new("dpkg");
    dpkg.arg("--root")
        .arg(root)
        .arg("--log")
        .arg(root.join("dpkg.log"));
    dpkg.args(["--force-not-root", "--force-bad-path"]);
    dpkg
}

fn has_extension_files(server: &Installation) -> bool {
    !stdout_of(
        Command::new("find")
            .arg(&server.root)
            .args(["-name", "pg_policy*"]),
    )
    .is_empty()
}

fn assert_does_the_main_job(server: &Installation, program: &Path) {
    let db = Db::empty_on(server.cluster(&[])).with_extension();
    let pg_policy = |subcommand: &str, role: &str| {
        let mut command = Command::new(program);
        command
            .env_clear()
            .current_dir(&server.root)
            .arg(subcommand);
        command.env("PG_POLICY_URL", db.url(role));
        command
    };
    let agent = db.login("agent", &[]).role;
    db.superuser().run(&format!(
        "CREATE TABLE orders AS SELECT generate_series(1, 1000) AS id; ANALYZE orders;
         ALTER TABLE orders OWNER TO {agent}"
    ));
    db.admin().run(&format!(
        "SELECT pg_policy.load_pack('risk'), pg_policy.bind_role('{agent}', 'bot')"
    ));

    let mut serve = pg_policy("serve", &db.pep().role);
    let gateway = Server::start(serve.args(["--allow-writes", "--data-url", &db.url(&agent)]));
    let mut client = gateway.client(&db.api_key_for("bot", "write"));
    let counted = client.query("SELECT count(*) FROM orders").unwrap();
    assert_eq!(counted["rows"], json!([[1000]]));
    let denied = client.execute("DROP SCHEMA public CASCADE").unwrap_err();
    assert_eq!(denied["decision"], "deny");
    let held = client.execute("DELETE FROM orders").unwrap_err();
    db.approver().approve(&request_id(&held));
    assert_eq!(
        client.execute("DELETE FROM orders").unwrap()["row_count"],
        1000
    );

    let decisions: Vec<String> = db
        .auditor()
        .column("SELECT DISTINCT decision FROM pg_policy.final_decisions WHERE kind = 'decision' ORDER BY 1");
    assert_eq!(decisions, ["allow", "deny", "require_approval"]);
    db.assert_audit_intact();
    stdout_of(pg_policy("audit", &db.auditor().role).arg("verify"));
}

#[test]
#[ignore = "needs make test-package to set HAS_DEBS"]
fn the_debs_install_do_the_main_job_and_uninstall() {
    let major = server_major();
    let names = [&format!("postgresql-{major}-pg-policy"), "pg-policy"];
    let debs = names.map(|name| package(&format!("{name}_{VERSION}-"), ".deb"));
    for (name, deb) in names.iter().zip(&debs) {
        let listing = stdout_of(Command::new("dpkg-deb").arg("--contents").arg(deb));
        assert!(
            listing.lines().all(|line| line.contains(" root/root ")),
            "{listing}"
        );
        assert!(listing.contains(&format!("/usr/share/doc/{name}/copyright")));
    }

    let server = Installation::bare();
    let database = server.root.join("var/lib/dpkg");
    fs::create_dir_all(&database).unwrap();
    let alone = dpkg(&server.root)
        .arg("--install")
        .args(&debs)
        .output()
        .unwrap();
    let unmet = String::from_utf8_lossy(&alone.stderr);
    for needed in [&format!("postgresql-{major}"), "libc6"] {
        assert!(
            unmet.contains(&format!("Package {needed} is not installed")),
            "{unmet}"
        );
    }
    stdout_of(dpkg(&server.root).arg("--purge").args(names));

    // From here dpkg believes that the root has this machine's packages.
    fs::copy("/var/lib/dpkg/status", database.join("status")).unwrap();
    stdout_of(dpkg(&server.root).arg("--install").args(&debs));
    let program = server.root.join("usr/bin/pg-policy");
    assert_does_the_main_job(&server, &program);

    stdout_of(dpkg(&server.root).arg("--purge").args(names));
    assert!(!has_extension_files(&server) && !program.exists());
}

#[test]
#[ignore = "needs make test-package to set PACKAGES"]
fn the_tarball_installs_and_does_the_main_job() {
    let (server, download) = (Installation::bare(), tempfile::tempdir().unwrap());
    let install = unpack_tarball(download.path()).join("install");
    stdout_of(
        Command::new(install)
            .env("DESTDIR", &server.root)
            .env("PREFIX", "/opt"),
    );
    drop(download);
    assert_does_the_main_job(&server, &server.root.join("opt/bin/pg-policy"));
}

#[test]
#[ignore = "needs make test-package to set PACKAGES"]
fn the_tarball_refuses_a_server_that_is_missing_or_of_another_version() {
    let (root, download) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let install = unpack_tarball(download.path()).join("install");
    for (pg_config, complaint) in [
        (
            prepared("OTHER_PG_CONFIG"),
            format!("these files are for PostgreSQL {}", server_major()),
        ),
        (
            "/nonexistent".to_owned(),
            "cannot run /nonexistent".to_owned(),
        ),
    ] {
        let mut command = Command::new(&install);
        command
            .env("DESTDIR", root.path())
            .env("PG_CONFIG", pg_config);
        let mut run = Process::start(&mut command);
        assert_eq!(run.wait_for_exit().code(), Some(1));
        assert!(run.log().contains(&complaint), "{}", run.log());
    }
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);
}
