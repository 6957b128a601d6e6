//! The fixture's shop, with a login role that is bound to agent "bot".

use std::process::Command;

use crate::harness::*;

pub const PRELOADED: &str = "shared_preload_libraries=pg_policy";
pub const MASS_DELETE: &str = "DELETE FROM orders";
pub const HELD: &str = "held for approval";
pub const ORDERS: i64 = 10_000;
pub const FIXTURE: &str = include_str!("../../cases/fixture.sql");

pub struct Shop {
    pub db: Db,
    pub role: String,
}

impl Shop {
    /// On the shared cluster, under the risk pack.
    pub fn new() -> Self {
        Self::under_risk_pack(Db::new())
    }

    pub fn under_risk_pack(db: Db) -> Self {
        db.admin().run("SELECT pg_policy.load_pack('risk')");
        Self::bound_in(db)
    }

    /// Under whatever policies `db` has.
    pub fn bound_in(db: Db) -> Self {
        let role = db.login("agent", &[]).role;
        db.superuser().run(&format!(
            "{FIXTURE}; GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}"
        ));
        db.admin()
            .run(&format!("SELECT pg_policy.bind_role('{role}', 'bot')"));
        Self { db, role }
    }

    pub fn agent(&self) -> Conn {
        self.db.login("agent", &[])
    }

    /// A client program that logs in as the bound role.
    pub fn program(&self, name: &str) -> Command {
        let mut command = self.db.program(name);
        command.env("PGUSER", &self.role);
        command
    }

    pub fn orders(&self) -> i64 {
        self.db.superuser().count("orders")
    }

    pub fn decisions(&self) -> i64 {
        self.db.audit_rows("decision")
    }

    /// The id of the only pending request.
    #[track_caller]
    pub fn pending_request(&self) -> String {
        self.db
            .approver()
            .one("SELECT request_id::text FROM pg_policy.pending_requests")
    }

    /// Returns the id of the request, which the error must name.
    #[track_caller]
    pub fn assert_holds_mass_delete(&self, connection: &mut Conn) -> String {
        let orders = self.orders();
        let error = connection.fails(MASS_DELETE, SqlState::INSUFFICIENT_PRIVILEGE);
        assert!(error.message().starts_with(HELD), "{error}");
        let id = self.pending_request();
        assert!(error.detail().unwrap_or_default().contains(&id), "{error}");
        assert_eq!(self.orders(), orders);
        id
    }
}
