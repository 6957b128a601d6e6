//! An upstream's process, which ends when the gateway does, however that comes about.

use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::AsyncReadExt;
use tokio::process::{self, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::config::Program;

/// Leads the child's process group, and ends it once our end of its input closes. The kernel
/// closes that even if we are killed, and the group includes what `npx` and its like start.
const WATCHDOG: &str = "trap '' TERM INT HUP; read line; kill -s TERM 0; sleep 1; kill -s KILL 0";
/// How long the child gets to exit when its input closes, and then how long the watchdog gets.
const EXIT_TIMES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];
const COMPLAINT_BYTES: usize = 4 << 10;

pub struct Child {
    process: process::Child,
    watchdog: process::Child,
    complaints: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Child {
    pub fn spawn(program: &Program) -> Result<(Self, ChildStdout, ChildStdin)> {
        hide_own_environment();
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG])
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .context("cannot run /bin/sh")?;
        let mut command = Command::new(&program.command[0]);
        command
            .args(&program.command[1..])
            .env_clear()
            .envs(&program.env)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(watchdog.id().context("/bin/sh ended at once")?.try_into()?);
        if let Some(cwd) = &program.cwd {
            command.current_dir(cwd);
        }
        let mut process = command
            .spawn()
            .context("cannot start its command; check command and cwd")?;
        let pipes = (
            process.stdout.take(),
            process.stdin.take(),
            process.stderr.take(),
        );
        let (Some(output), Some(input), Some(errors)) = pipes else {
            unreachable!("all three are piped");
        };
        let complaints = Arc::default();
        let reader = tokio::spawn(keep_start(errors, Arc::clone(&complaints)));
        Ok((
            Self {
                process,
                watchdog,
                complaints,
                reader,
            },
            output,
            input,
        ))
    }

    pub async fn exited(&mut self) {
        _ = self.process.wait().await;
    }

    /// Returns the start of what it wrote to standard error, in whole lines.
    pub async fn end(mut self) -> String {
        _ = timeout(EXIT_TIMES[0], self.exited()).await;
        drop(self.watchdog.stdin.take());
        _ = timeout(EXIT_TIMES[1], async {
            tokio::join!(self.process.wait(), &mut self.reader)
        })
        .await;
        let complaints = self.complaints.lock().expect("never poisoned");
        let text = String::from_utf8_lossy(&complaints);
        // A secret that is cut in two would not be recognised.
        let whole = text
            .rsplit_once('\n')
            .filter(|_| complaints.len() == COMPLAINT_BYTES);
        whole.map_or(&*text, |(whole, _)| whole).trim().to_owned()
    }
}

async fn keep_start(mut errors: ChildStderr, kept: Arc<Mutex<Vec<u8>>>) {
    let mut buffer = vec![0; COMPLAINT_BYTES];
    while let Ok(length @ 1..) = errors.read(&mut buffer).await {
        let mut kept = kept.lock().expect("never poisoned");
        let room = COMPLAINT_BYTES - kept.len();
        kept.extend_from_slice(&buffer[..length.min(room)]);
    }
}

/// A child runs as our user, and could otherwise read the databases' passwords from /proc.
fn hide_own_environment() {
    #[cfg(target_os = "linux")]
    if let Err(error) =
        rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)
    {
        tracing::warn!("cannot hide the gateway's environment from its children: {error}");
    }
}
