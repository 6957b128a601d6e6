//! A program that runs beside a test, and never outlives it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use super::cluster::stdout_of;
use super::timing::wait_until;

pub struct Process {
    pub child: Child,
    log: Arc<Mutex<String>>,
    log_reader: JoinHandle<()>,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let log = Arc::new(Mutex::new(String::new()));
        let shared = Arc::clone(&log);
        let log_reader = thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                shared.lock().unwrap().push_str(&(line + "\n"));
            }
        });
        Self {
            child,
            log,
            log_reader,
        }
    }

    /// Its standard error so far.
    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// Waits for a line of the log that has `text`, and returns what follows on that line.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) -> String {
        wait_until(&format!("the log says {text:?}"), || {
            self.log_reader.is_finished() || self.log().contains(text)
        });
        let log = self.log();
        let (_, rest) = log.split_once(text).expect("the program stays up");
        rest.lines().next().unwrap_or_default().to_owned()
    }

    /// `name` is such as TERM.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        stdout_of(Command::new("sh").args(["-c", &kill]));
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        wait_until("the program exits", || {
            self.child.try_wait().unwrap().is_some() && self.log_reader.is_finished()
        });
        self.child.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Either fails only if it has already exited.
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            eprintln!("the program's log:\n{:.4000}", self.log());
        }
    }
}
