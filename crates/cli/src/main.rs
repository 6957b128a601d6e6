//! `pg-policy`: the operator's commands, the first set-up, and the start of the gateway.

mod commands;
mod init;
mod private_columns;

use std::process::ExitCode;

use anyhow::Result;
use clap::error::{ContextKind, ContextValue};
use clap::{Arg, ArgAction, CommandFactory, Parser, Subcommand};
use gateway::config::{Config, HttpOptions, Options};
use gateway::{http, mcp, shutdown};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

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
    output: commands::Output,
}

#[derive(Subcommand)]
enum Command {
    /// Set up a database for an agent, and print the MCP client's configuration
    #[command(arg = hidden_json())]
    Init(init::Options),
    /// Serve MCP and the decision routes over HTTP
    #[command(arg = hidden_json())]
    Serve {
        #[command(flatten)]
        options: Options,
        #[command(flatten)]
        http: HttpOptions,
    },
    /// Serve MCP over standard input and output
    #[command(arg = hidden_json())]
    Mcp {
        #[command(flatten)]
        launch: mcp::Launch,
        #[command(flatten)]
        options: Options,
    },
    #[command(flatten)]
    Cli(commands::Command),
}

/// It takes the place of the global flag, so that the help does not offer what is refused.
fn hidden_json() -> Arg {
    let flag = Arg::new("is_json").long("json");
    flag.action(ArgAction::SetTrue).hide(true)
}

fn main() -> ExitCode {
    let Arguments { command, output } =
        Arguments::try_parse().unwrap_or_else(|error| hide_secrets(error).exit());
    let command = match command {
        Command::Cli(command) => return commands::main(command, output, Arguments::command),
        _ if output.is_json => return commands::refuse_json(),
        other => other,
    };
    start_logging(match command {
        Command::Init(_) => Level::WARN,
        _ => Level::INFO,
    });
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

/// Other libraries' messages can quote a request, so only our crates are heard. A target is a prefix.
fn start_logging(level: Level) {
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_writer(std::io::stderr);
    let own = Targets::new().with_target("pg_policy", level);
    tracing_subscriber::registry().with(lines).with(own).init();
}

/// clap quotes an argument that it cannot place, which may be a connection string or a key.
fn hide_secrets(mut error: clap::Error) -> clap::Error {
    use ContextKind::{InvalidArg, InvalidSubcommand, InvalidValue};
    for kind in [InvalidArg, InvalidSubcommand, InvalidValue] {
        let quoted = error.get(kind).map(ToString::to_string).unwrap_or_default();
        if quoted.contains("://") || quoted.to_lowercase().contains("password") {
            error.insert(kind, ContextValue::String("(a connection string)".into()));
        } else if quoted.contains("pgp_") {
            error.insert(kind, ContextValue::String("(a key)".into()));
        }
    }
    error
}
