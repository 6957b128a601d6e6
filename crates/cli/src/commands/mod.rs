//! The operator's commands. Each runs once, with the rights of its own login.

mod audit;
mod budgets;
mod changes;
mod check;
mod database;
mod doctor;
mod document;
mod format;
mod freeze;
mod id;
mod keys;
mod output;
mod period;
mod policies;
mod progress;
mod replay;
mod report;
mod requests;
mod suggest;
mod test;
mod traffic;

use std::process::ExitCode;
use std::{fmt, io};

use anyhow::Result;
use clap::Subcommand;
use clap_complete::Shell;

pub use output::{Output, warn};

use gateway::visible;

const USAGE_STATUS: u8 = 2;

#[derive(Subcommand)]
pub enum Command {
    /// Run the tests in policy documents, with no database
    Test(test::Options),
    /// Find mistakes in policy documents, with no database
    Check(check::Options),
    /// Format policy documents, with no database
    Fmt(format::Options),
    /// List, apply, compare and roll back the stored policies
    Policies(policies::Options),
    /// Decide the logged calls again under other policies, and list what would change
    Replay(replay::Options),
    /// Draft the narrowest policies that would have allowed the logged calls, or draft masks
    Suggest(suggest::Options),
    /// Create, list and revoke API keys
    Keys(keys::Options),
    /// See what waits for approval, and answer it
    Requests(requests::Options),
    /// See what a principal has spent against budgets, and reset it
    Budgets(budgets::Options),
    /// Deny every call that is not read-only, of one principal or of all
    Freeze(freeze::Options),
    /// Lift a freeze
    Thaw(freeze::Options),
    /// Find what agents have written, show it row by row, and undo it
    Changes(changes::Options),
    /// Read, export and verify the audit log
    Audit(audit::Options),
    /// Summarise the audit log
    Report(report::Options),
    /// Find what is wrong with a set-up, and say how to fix it
    Doctor(doctor::Options),
    /// Print a shell's completion script
    Completions {
        /// The shell to write the script for
        #[arg(ignore_case = true)]
        shell: Shell,
    },
}

/// How a command that ran to its end came out.
#[derive(Clone, Copy, PartialEq)]
enum Status {
    Fine,
    /// A check failed, and the output says which.
    Failed,
}

impl Status {
    fn fine_if(is_fine: bool) -> Self {
        if is_fine { Self::Fine } else { Self::Failed }
    }
}

/// An error in how the command was called, of a kind that clap cannot see.
#[derive(Debug)]
struct Usage(String);

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

/// `grammar` is that of the whole program, which completions need.
pub fn main(command: Command, output: Output, grammar: fn() -> clap::Command) -> ExitCode {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let outcome = runtime
        .map_err(Into::into)
        .and_then(|runtime| runtime.block_on(run(command, output, grammar)));
    match outcome {
        Ok(Status::Fine) => ExitCode::SUCCESS,
        Ok(Status::Failed) => ExitCode::FAILURE,
        Err(error) => fail(&error),
    }
}

pub fn refuse_json() -> ExitCode {
    fail(&Usage("init, serve and mcp do not take --json".into()).into())
}

async fn run(command: Command, output: Output, grammar: fn() -> clap::Command) -> Result<Status> {
    match command {
        Command::Test(options) => test::run(options, output),
        Command::Check(options) => check::run(options, output),
        Command::Fmt(options) => format::run(options, output),
        Command::Policies(options) => policies::run(options, output).await,
        Command::Replay(options) => replay::run(options, output).await,
        Command::Suggest(options) => suggest::run(options, output).await,
        Command::Keys(options) => keys::run(options, output).await,
        Command::Requests(options) => requests::run(options, output).await,
        Command::Budgets(options) => budgets::run(options, output).await,
        Command::Freeze(options) => freeze::run(options, true, output).await,
        Command::Thaw(options) => freeze::run(options, false, output).await,
        Command::Changes(options) => changes::run(options, output).await,
        Command::Report(options) => report::run(options, output).await,
        Command::Doctor(options) => doctor::run(options, output).await,
        Command::Audit(options) => audit::run(options, output).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut grammar(), "pg-policy", &mut script);
            // For bash, clap_complete spells a name with a hyphen in two ways that do not match.
            let script = String::from_utf8(script)?.replace("pg__subcmd__policy", "pg__policy");
            output.verbatim(&script)?;
            Ok(Status::Fine)
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let cause = error.downcast_ref::<io::Error>();
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

fn fail(error: &anyhow::Error) -> ExitCode {
    if is_closed_pipe(error) {
        // The reader has all that it wanted.
        return ExitCode::SUCCESS;
    }
    output::to_stderr(&visible::lines(&format!("error: {error:#}")));
    if error.is::<Usage>() {
        ExitCode::from(USAGE_STATUS)
    } else {
        ExitCode::FAILURE
    }
}
