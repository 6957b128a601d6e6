//! How much of the databases the agents' calls may take.

use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Limits {
    pub pool_size: usize,
    pub statement_timeout: Duration,
    pub max_rows: usize,
    pub max_result_bytes: usize,
}
