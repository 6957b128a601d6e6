//! The `pg-policy` binary, as its clients and its operator meet it.

mod transports;
