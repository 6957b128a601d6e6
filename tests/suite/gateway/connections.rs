//! Passwords and TLS on the way to Postgres. Where it can be asked, libpq must agree.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::shop::*;
use super::tcp::*;
use crate::harness::*;

const PASSWORD: &str = "p@ss:w/rd";
const IS_ENCRYPTED: &str = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Link {
    Plain,
    Encrypted,
    /// With these words.
    Refused(&'static str),
}
use Link::*;

impl TcpServer {
    fn with_logins() -> Self {
        let server = Self::start();
        server.db.superuser().run(&format!(
            "CREATE EXTENSION pg_policy;
             CREATE ROLE agent LOGIN PASSWORD '{PASSWORD}';
             CREATE ROLE only_encrypted LOGIN PASSWORD '{PASSWORD}';
             CREATE ROLE by_certificate LOGIN"
        ));
        server.db.admin().load(PERMIT_ALL);
        for role in ["agent", "only_encrypted", "by_certificate"] {
            bind(&server.db, role);
        }
        server
    }

    fn present(&self, name: &str) {
        let [certificate, key] = ["crt", "key"].map(|ending| format!("../{name}.{ending}"));
        self.reconfigure(&[
            ("ssl", "on"),
            ("ssl_cert_file", &certificate),
            ("ssl_key_file", &key),
            ("ssl_ca_file", "../ca.crt"),
        ]);
    }

    /// The address is given, so that no name is looked up.
    fn url(&self, parameters: &str) -> String {
        format!(
            "host=db.test hostaddr=127.0.0.1 port={} dbname={} user=agent password={PASSWORD} {parameters}",
            self.port, self.db.name
        )
    }

    fn at_home<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let home = self.db.cluster.home();
        command.env("HOME", &home).current_dir(home)
    }

    fn gateway(&self, url: &str) -> Command {
        let mut command = self.db.gateway("mcp");
        self.at_home(&mut command).args(["--data-url", url]);
        command
    }

    fn end_agents_sessions(&self) {
        self.db.superuser().run(
            "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = 'agent'",
        );
    }

    /// Before version 15 it ignores HOME, and the addresses in a certificate.
    #[track_caller]
    fn assert_libpq_agrees(&self, url: &str, expected: Link) {
        if server_major() < 15 {
            return;
        }
        let mut psql = Command::new("psql");
        self.at_home(&mut psql)
            .args(["-Atw", "-c", IS_ENCRYPTED, url]);
        let printed = String::from_utf8(psql.output().unwrap().stdout).unwrap();
        let answer = match expected {
            Plain => "f\n",
            Encrypted => "t\n",
            Refused(_) => "",
        };
        assert_eq!(printed, answer, "{url}");
    }

    #[track_caller]
    fn assert_link(&self, url: &str, expected: Link) {
        self.assert_libpq_agrees(url, expected);
        if let Refused(words) = expected {
            let message = refusal_of(self.gateway(url).args(["--principal", "bot"]));
            assert_says(&message, words);
            assert!(!message.contains(PASSWORD), "{message}");
        } else {
            let result = launch(&mut self.gateway(url)).query(IS_ENCRYPTED).unwrap();
            assert_eq!(result["rows"][0][0], expected == Encrypted, "{url}");
        }
    }

    #[track_caller]
    fn assert_links(&self, cases: &[(&str, Link)]) {
        for (parameters, expected) in cases {
            self.assert_link(&self.url(parameters), *expected);
        }
    }
}

const VERIFYING: &str = "sslmode=verify-full sslrootcert=ca.crt";
const UNTRUSTED: Link = Refused("is not signed by sslrootcert");
const MISNAMED: Link = Refused("is not for this host");

#[test]
fn each_sslmode_does_as_libpq_does() {
    let server = TcpServer::with_logins();
    server.assert_links(&[
        ("", Plain),
        ("sslmode=require", Refused("does not offer TLS")),
        ("channel_binding=require", Refused("channel binding")),
    ]);

    let db = &server.db;
    make_web_certificate(db);
    openssl(
        db,
        &format!("req -x509 {EC_KEY} -subj /CN=ca -out other.crt -keyout other.key"),
    );
    openssl(
        db,
        &format!("req -new {EC_KEY} -subj /CN=by_certificate -out me.csr -keyout me.key"),
    );
    openssl(
        db,
        "x509 -req -in me.csr -CA ca.crt -CAkey ca.key -out me.crt",
    );
    server.present("web");
    server.assert_links(&[
        ("", Encrypted),
        ("sslmode=disable", Plain),
        ("sslmode=allow", Plain),
        ("sslmode=allow user=only_encrypted", Encrypted),
        ("sslmode=require", Encrypted),
        ("sslmode=require channel_binding=require", Encrypted),
        (
            "sslmode=require password=wrong",
            Refused("password authentication failed"),
        ),
        ("sslmode=require sslrootcert=other.crt", UNTRUSTED),
        ("sslmode=prefer sslrootcert=other.crt", Plain),
        ("sslmode=verify-ca", Refused("needs sslrootcert")),
        ("sslmode=verify-ca sslrootcert=other.crt", UNTRUSTED),
        (
            "sslmode=verify-ca sslrootcert=ca.crt host=wrong.test",
            Encrypted,
        ),
        ("sslmode=verify-full sslrootcert=ca.crt", Encrypted),
        (
            "sslmode=verify-full sslrootcert=ca.crt host=127.0.0.1",
            Encrypted,
        ),
        (
            "sslmode=verify-full sslrootcert=ca.crt host=wrong.test",
            MISNAMED,
        ),
        (
            "sslmode=verify-full sslrootcert=ca.crt host=ignored.test",
            MISNAMED,
        ),
        (
            "sslmode=verify-full sslrootcert=absent.crt",
            Refused("absent.crt"),
        ),
        (
            "sslmode=require user=by_certificate sslcert=me.crt sslkey=me.key",
            Encrypted,
        ),
        (
            "sslmode=require user=by_certificate",
            Refused("client certificate"),
        ),
    ]);

    if server_major() >= 17 {
        server.assert_links(&[("sslmode=require sslnegotiation=direct", Encrypted)]);
    }

    let url = server.url(VERIFYING);
    let mut agent = launch(server.gateway(&url).args(PATIENT));
    let many_records = "x".repeat(500_000);
    let result = agent.query(&format!("SELECT '{many_records}'")).unwrap();
    assert!(result["rows"][0][0] == many_records);
    assert_cancels(db, &mut agent);
}

#[test]
fn the_certificates_of_the_postgres_manual_are_verified() {
    let server = TcpServer::with_logins();
    let db = &server.db;
    make_web_certificate(db);
    openssl(
        db,
        "req -new -x509 -days 365 -nodes -text -out own.crt -keyout own.key -subj /CN=db.test",
    );
    server.present("own");
    server.assert_links(&[
        ("sslmode=require channel_binding=require", Encrypted),
        ("sslmode=verify-full sslrootcert=own.crt", Encrypted),
        (
            "sslmode=verify-full sslrootcert=own.crt host=wrong.test",
            MISNAMED,
        ),
        ("sslmode=verify-ca sslrootcert=ca.crt", UNTRUSTED),
    ]);

    // With no extensions, openssl before 3.2 makes a certificate of version 1.
    let issue = |name: &str, issuer: &str, more: &str| {
        let request = format!("-subj /CN={name}.test -out {name}.csr -keyout {name}.key");
        openssl(db, &format!("req -new {EC_KEY} {request}"));
        let signer = format!("-CA {issuer}.crt -CAkey {issuer}.key");
        openssl(
            db,
            &format!("x509 -req -text -in {name}.csr {signer} -out {name}.crt {more}"),
        );
    };
    let home = db.cluster.home();
    let present_with = |issuer: &str| {
        let chain = ["db", issuer].map(|name| fs::read(home.join(format!("{name}.crt"))).unwrap());
        fs::write(home.join("db.crt"), chain.concat()).unwrap();
        server.present("db");
    };
    issue("db", "ca", "");
    server.present("db");
    openssl(
        db,
        &format!("req -x509 {EC_KEY} -subj /CN=ca -out other.crt -keyout other.key"),
    );
    server.assert_links(&[
        (&format!("{VERIFYING} channel_binding=require"), Encrypted),
        (&format!("{VERIFYING} host=wrong.test"), MISNAMED),
        ("sslmode=verify-ca sslrootcert=other.crt", UNTRUSTED),
    ]);

    fs::write(home.join("ca.cnf"), "basicConstraints = critical,CA:true").unwrap();
    issue("intermediate", "ca", "-extfile ca.cnf");
    issue("db", "intermediate", "");
    present_with("intermediate");
    server.assert_links(&[
        (VERIFYING, Encrypted),
        ("sslmode=verify-ca sslrootcert=other.crt", UNTRUSTED),
    ]);

    // Another server's certificate has no right to vouch for this one.
    issue("db", "web", "");
    present_with("web");
    server.assert_links(&[(VERIFYING, UNTRUSTED)]);

    issue("db", "ca", "-days -1");
    server.present("db");
    server.assert_links(&[(VERIFYING, Refused("expired"))]);
}

#[test]
fn what_libpq_would_act_on_is_honoured_or_refused() {
    let server = TcpServer::with_logins();
    let (db, home) = (&server.db, server.db.cluster.home());
    let refusal = |url: &str, variables: &[(&str, &str)]| {
        let mut gateway = server.gateway(url);
        refusal_of(
            gateway
                .envs(variables.to_vec())
                .args(["--principal", "bot"]),
        )
    };
    let plain = server.url("");
    for (variable, value, words) in [
        ("PGREQUIRESSL", "1", "does not offer TLS"),
        ("PGREQUIREAUTH", "scram-sha-256", "PGREQUIREAUTH"),
        ("PGGSSENCMODE", "require", "PGGSSENCMODE"),
        ("PGSSLCERTMODE", "require", "PGSSLCERTMODE"),
        ("PGLOADBALANCEHOSTS", "random", "PGLOADBALANCEHOSTS"),
        ("PGMINPROTOCOLVERSION", "3.2", "PGMINPROTOCOLVERSION"),
        ("PGSERVICE", "absent", "is not defined"),
    ] {
        assert_says(refusal(&plain, &[(variable, value)]), words);
    }
    let peer = [("PGREQUIREPEER", "postgres")];
    assert_says(refusal(&plain, &peer), "PGREQUIREPEER");
    server.assert_links(&[
        ("requiressl=1", Refused("does not offer TLS")),
        ("sslmode=''", Refused("sslmode is empty")),
        ("host=a,b", Refused("one hostaddr for each host")),
    ]);

    make_web_certificate(db);
    server.present("web");
    server.reconfigure(&[("ssl_max_protocol_version", "TLSv1.2")]);
    let services =
        "[other]\nsslmode=disable\n\n[strict]\n# Ours.\nsslmode=verify-full\nsslrootcert=ca.crt\n";
    fs::write(home.join(".pg_service.conf"), services).unwrap();
    server.assert_links(&[
        ("service=strict", Encrypted),
        ("service=strict host=wrong.test", MISNAMED),
        ("service=strict sslmode=disable", Plain),
        (
            "sslmode=require ssl_min_protocol_version=TLSv1.2 sslsni=0",
            Encrypted,
        ),
        (
            "sslmode=require ssl_min_protocol_version=TLSv1.3",
            Refused("protocol version"),
        ),
        // Without a root certificate, libpq checks no list either.
        ("sslmode=require sslcrl=revoked.crl", Encrypted),
    ]);
    let service = [("PGSERVICE", "strict"), ("PGSSLMODE", "prefer")];
    let misnamed = server.url("host=wrong.test");
    assert_says(refusal(&misnamed, &service), "is not for this host");
}

#[test]
fn p521_and_rsa_pss_certificates_are_verified_and_bind_the_channel() {
    let server = TcpServer::with_logins();
    let db = &server.db;
    for (key, signature) in [
        ("ec -pkeyopt ec_paramgen_curve:P-521", "-sha512"),
        ("rsa-pss", "-sha384"),
        ("rsa", "-sigopt rsa_padding_mode:pss"),
    ] {
        let request = format!("req -x509 -nodes -newkey {key} {signature}");
        openssl(
            db,
            &format!("{request} -subj /CN=ca -out ca.crt -keyout ca.key"),
        );
        for (file, name) in [("db", "db.test"), ("me", "by_certificate")] {
            let files = format!("-CA ca.crt -CAkey ca.key -out {file}.crt -keyout {file}.key");
            openssl(db, &format!("{request} -subj /CN={name} {files}"));
        }
        server.present("db");
        let client = "user=by_certificate sslcert=me.crt sslkey=me.key";
        server.assert_links(&[
            (&format!("{VERIFYING} channel_binding=require"), Encrypted),
            (&format!("{VERIFYING} {client}"), Encrypted),
        ]);
    }
}

#[test]
fn a_host_is_matched_to_a_certificates_names_as_libpq_does() {
    let server = TcpServer::with_logins();
    make_web_certificate(&server.db);
    let names = "-subj /CN=127.0.0.1 -addext subjectAltName=DNS:*.test,DNS:127.0.0.2";
    let files = "-CA ca.crt -CAkey ca.key -out db.crt -keyout db.key";
    openssl(&server.db, &format!("req -x509 {EC_KEY} {names} {files}"));
    server.present("db");
    for (host, link) in [
        ("DB.Test", Encrypted),
        ("a.db.test", MISNAMED),
        ("test", MISNAMED),
        ("127.0.0.1", Encrypted),
        ("127.0.0.2", Encrypted),
        ("127.0.0.3", MISNAMED),
    ] {
        server.assert_links(&[(&format!("{VERIFYING} host={host}"), link)]);
    }
}

#[test]
fn the_systems_roots_are_trusted_only_when_asked_for() {
    let server = TcpServer::with_logins();
    make_web_certificate(&server.db);
    let other = format!("req -x509 {EC_KEY} -subj /CN=other -out other.crt -keyout other.key");
    openssl(&server.db, &other);
    server.present("web");
    let gateway = |parameters, system_roots| {
        let mut gateway = server.gateway(&server.url(parameters));
        gateway.env("SSL_CERT_FILE", system_roots);
        gateway
    };
    launch(&mut gateway("sslrootcert=system", "ca.crt"));
    for (parameters, system_roots) in [
        ("sslrootcert=system", "other.crt"),
        ("sslmode=verify-ca sslrootcert=other.crt", "ca.crt"),
    ] {
        let refusal = refusal_of(gateway(parameters, system_roots).args(["--principal", "bot"]));
        assert_says(refusal, "is not signed by sslrootcert");
    }
}

#[test]
fn a_revoked_certificate_is_refused_and_a_good_one_accepted() {
    const REVOKED: Link = Refused("is revoked");
    let server = TcpServer::with_logins();
    let (db, home) = (&server.db, server.db.cluster.home());
    make_web_certificate(db);
    server.present("web");
    let settings = "[ca]\ndefault_ca = own\n[own]\ndatabase = index\ndefault_md = sha256\n";
    fs::write(home.join("ca.cnf"), settings).unwrap();
    fs::write(home.join("index"), "").unwrap();
    let authority = "ca -config ca.cnf -cert ca.crt -keyfile ca.key";
    let publish = |name: &str| {
        openssl(
            db,
            &format!("{authority} -gencrl -crldays 1 -out {name}.crl"),
        );
        let hash =
            stdout_of(server.at_home(
                Command::new("openssl").args(["crl", "-hash", "-noout", "-in", "good.crl"]),
            ));
        fs::create_dir(home.join(name)).unwrap();
        let hashed = format!("{name}/{}.r0", hash.trim());
        fs::copy(home.join(format!("{name}.crl")), home.join(hashed)).unwrap();
    };
    publish("good");
    openssl(db, &format!("{authority} -revoke web.crt"));
    publish("revoked");
    fs::create_dir(home.join(".postgresql")).unwrap();
    for (parameter, link) in [
        ("sslcrl=good.crl", Encrypted),
        ("sslcrl=revoked.crl", REVOKED),
        ("sslcrldir=good", Encrypted),
        ("sslcrldir=revoked", REVOKED),
        ("sslcrldir=.postgresql", Refused("needs a current list")),
    ] {
        server.assert_links(&[(&format!("{VERIFYING} {parameter}"), link)]);
    }
    // libpq would pass over a list that it cannot read.
    for list in ["absent.crl", "ca.cnf"] {
        let mut gateway = server.gateway(&server.url(VERIFYING));
        gateway.env("PGSSLCRL", list).args(["--principal", "bot"]);
        assert_says(refusal_of(&mut gateway), list);
    }

    let install = |list| fs::copy(home.join(list), home.join(".postgresql/root.crl")).unwrap();
    install("good.crl");
    let mut agent = launch(&mut server.gateway(&server.url(VERIFYING)));
    agent.query("SELECT 1").unwrap();
    install("revoked.crl");
    server.assert_links(&[(VERIFYING, REVOKED)]);
    server.end_agents_sessions();
    assert_eq!(agent.query("SELECT 1").unwrap_err()["sqlstate"], "08006");
    install("good.crl");
    agent.query("SELECT 1").unwrap();
}

#[test]
fn a_rotated_password_is_read_at_the_next_connection() {
    let server = TcpServer::with_logins();
    let path = server.db.cluster.home().join(".pgpass");
    let rotate = |password: &str| {
        (server.db.superuser()).run(&format!("ALTER ROLE agent PASSWORD '{password}'"));
        fs::write(&path, format!("*:*:*:agent:{password}\n")).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
    };
    rotate("first");
    let mut agent = launch(&mut server.gateway(&server.url("password=''")));
    rotate("second");
    server.end_agents_sessions();
    let result = agent.query("SELECT current_user").unwrap();
    assert_eq!(result["rows"][0][0], "agent");
}

#[test]
fn a_password_comes_from_the_url_the_environment_or_the_password_file() {
    let server = TcpServer::with_logins();
    let (port, database) = (server.port, &server.db.name);
    let url = |login: &str| format!("postgresql://{login}@127.0.0.1:{port}/{database}");
    server.assert_link(&url("agent:p%40ss%3Aw%2Frd"), Plain);
    server.assert_link(&url("agent"), Refused("needs a password"));
    launch(server.gateway(&url("agent")).env("PGPASSWORD", PASSWORD));

    let path = server.db.cluster.home().join(".pgpass");
    let lines = format!("*:*:*:other:wrong\n127.0.0.1:{port}:*:agent:p@ss\\:w/rd\n");
    fs::write(&path, lines).unwrap();
    fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
    server.assert_link(&url("agent"), Plain);
    fs::set_permissions(&path, Permissions::from_mode(0o644)).unwrap();
    server.assert_link(&url("agent"), Refused("chmod"));
}
