//! Connections to Postgres, made as libpq would make them and safe behind a transaction pooler.

mod cancel;
mod certificates;
mod conninfo;
mod dial;
pub mod error;
mod passfile;
mod pool;
mod service;
mod session;
mod step;
mod tls;
mod transport;

pub use conninfo::Conninfo;
pub use dial::Dialer;
pub use pool::{Lease, Pool, finish_cancelling};
pub use session::Session;
pub use step::{Limit, Reply, Step};

/// A name as SQL reads it, whatever it holds.
pub fn quote_identifier(name: &str) -> String {
    postgres_protocol::escape::escape_identifier(name)
}
