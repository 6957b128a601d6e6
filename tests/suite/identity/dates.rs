//! The dates of `audit_access_history`, as people type them.

use super::*;

/// A log with one tool call. Bounds are derived from its time, so the hour of the run is no matter.
struct OneCall {
    pep: Conn,
    token: Token,
    logged_at: String,
}

impl OneCall {
    fn new(db: &Db, time_zone: &str) -> Self {
        let (mut pep, token) = (db.pep(), Token::new(db, "ada", "write"));
        pep.run(&format!("SET TimeZone = '{time_zone}'"));
        let logged_at = text(&pep.one::<Value>(&token.log("search"))["timestamp"]);
        Self {
            pep,
            token,
            logged_at,
        }
    }

    /// The call's time plus `shift`, in the session's zone and a `to_char` format.
    fn time(&mut self, shift: &str, format: &str) -> String {
        self.pep.one(&format!(
            "SELECT to_char('{}'::timestamptz + '{shift}'::interval, '{format}')",
            self.logged_at
        ))
    }

    #[track_caller]
    fn is_within(&mut self, bound: &str, date: &str) -> bool {
        let query = self
            .token
            .history(&format!("tool_name => 'search', {bound} => '{date}'"));
        self.pep.one::<Value>(&query)["total_count"] == 1
    }
}

#[test]
fn a_bare_date_is_that_whole_day_in_the_sessions_zone() {
    let db = Db::new();
    let mut call = OneCall::new(&db, "UTC");
    // At any hour, one of these is on another day than UTC.
    for zone in ["Pacific/Kiritimati", "Pacific/Pago_Pago"] {
        call.pep.run(&format!("SET TimeZone = '{zone}'"));
        for format in ["YYYY-MM-DD", " YYYY-MM-DD "] {
            let [before, day, after] = ["-1 day", "0", "1 day"].map(|by| call.time(by, format));
            assert!(
                call.is_within("from_date", &day) && call.is_within("to_date", &day),
                "{day}"
            );
            assert!(!call.is_within("to_date", &before), "{before}");
            assert!(!call.is_within("from_date", &after), "{after}");
        }
    }
}

#[test]
fn a_time_works_with_or_without_a_zone() {
    let db = Db::new();
    let mut call = OneCall::new(&db, "Asia/Kolkata");
    for (to_zone, format) in [
        ("", "YYYY-MM-DD HH24:MI"),
        ("", r#"YYYY-MM-DD"T"HH24:MI:SS"#),
        ("", r#"YYYY-MM-DD"T"HH24:MI:SS.USTZH:TZM"#),
        ("-330 minutes", r#"YYYY-MM-DD"T"HH24:MI:SS"Z""#),
        ("-330 minutes", r#"YYYY-MM-DD HH24:MI "UTC""#),
        ("210 minutes", r#"YYYY-MM-DD HH24:MI "Asia/Tokyo""#),
    ] {
        let [before, after] =
            ["-2", "+2"].map(|hours| call.time(&format!("{hours} hours {to_zone}"), format));
        assert!(
            call.is_within("from_date", &before) && !call.is_within("to_date", &before),
            "{before}"
        );
        assert!(
            call.is_within("to_date", &after) && !call.is_within("from_date", &after),
            "{after}"
        );
    }
}

#[test]
fn a_rows_own_timestamp_is_within_both_bounds() {
    let db = Db::new();
    let mut call = OneCall::new(&db, "UTC");
    let logged_at = call.logged_at.clone();
    assert!(call.is_within("from_date", &logged_at));
    assert!(call.is_within("to_date", &logged_at));
}

#[test]
fn nonsense_and_ambiguous_dates_are_named() {
    let db = Db::new();
    let mut pep = db.pep();
    let token = Token::new(&db, "ada", "read");
    for bound in ["from_date", "to_date"] {
        for date in [
            "last tuesday",
            "01/02/2026",
            "01-02-03",
            "2026-02-30",
            "2026-13-01",
            "2026-03-01 25:00",
            "2026-03-01 10:00 Mars/Olympus",
            "2026-03-01T10:00+99:00",
            "２０２６-03-01",
        ] {
            let error = pep.fails(
                &token.history(&format!("{bound} => '{date}'")),
                BAD_ARGUMENT,
            );
            assert!(error.message().contains(bound), "{date}: {error}");
        }
    }
}

#[test]
fn a_bare_date_with_a_zone_is_still_a_whole_day() {
    let db = Db::new();
    let mut call = OneCall::new(&db, "Etc/GMT+1");
    let day = call.time("0", "YYYY-MM-DD");
    assert!(call.is_within("to_date", &format!("{day} -01:00")));
    assert!(call.is_within("to_date", "294276-12-30"));
    let earlier = call.time("-2 minutes", "YYYYMMDD HH24MISS");
    assert!(!call.is_within("to_date", &earlier), "{earlier}");
}
