//! `pg-policy`: the extension's decisions, for MCP clients and HTTP. It decides nothing itself.
//!
//! Imports run downward in this list: `http`, `mcp`, `proxy`, `data`, `policy`, `postgres`.

mod cli;
mod config;
mod config_file;
mod data;
mod error;
mod gateway;
mod http;
mod init;
mod json;
mod limits;
mod mcp;
mod metrics;
mod policy;
mod postgres;
mod proxy;
mod secret;
mod shutdown;
mod tls;
mod visible;
mod webhook;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::config::{Config, HttpOptions, Options};

/// The system's allocator takes a quarter of the time of an HTTP decision.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Decides what AI agents may do in Postgres, and proves afterwards what they did
#[derive(Parser)]
#[command(name = "pg-policy", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: cli::Output,
}

#[derive(Subcommand)]
enum Command {
    /// Make the roles, policies and key of a first set-up, and print the client configuration
    Init(init::Options),
    /// Serve MCP and the decision routes over HTTP
    Serve {
        #[command(flatten)]
        options: Options,
        #[command(flatten)]
        http: HttpOptions,
    },
    /// Serve MCP over standard input and output
    Mcp {
        #[command(flatten)]
        launch: mcp::Launch,
        #[command(flatten)]
        options: Options,
    },
    #[command(flatten)]
    Cli(cli::Command),
}

fn main() -> ExitCode {
    let Arguments { command, output } =
        Arguments::try_parse().unwrap_or_else(|error| secret::hide_in(error).exit());
    let command = match command {
        Command::Cli(command) => return cli::main(command, output, Arguments::command),
        _ if output.is_json => return cli::refuse_json(),
        other => other,
    };
    start_logging();
    match run(command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    // With one client, a second thread would only add hand-overs.
    let mut builder = match command {
        Command::Serve { .. } => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime = builder.enable_all().build()?;
    let outcome = runtime.block_on(async {
        let outcome = match command {
            Command::Init(options) => init::run(options).await,
            Command::Serve { options, http } => http::serve(Config::load(options, http)?).await,
            Command::Mcp { launch, options } => {
                mcp::serve_stdio(launch, Config::load(options, HttpOptions::default())?).await
            }
            Command::Cli(_) => unreachable!("it has a main of its own"),
        };
        shutdown::finish().await;
        outcome
    });
    // A read of standard input cannot be interrupted, so we do not wait for one.
    runtime.shutdown_background();
    outcome
}

/// Our own messages only: the libraries' can quote a request.
fn start_logging() {
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_writer(std::io::stderr);
    let own = Targets::new().with_target(module_path!(), Level::INFO);
    tracing_subscriber::registry().with(lines).with(own).init();
}
