//! An MCP client that writes its own JSON-RPC, over stdio or HTTP.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::http::Http;
use super::process::Process;

/// Turns a hang into a failure.
const TIMEOUT: Duration = Duration::from_secs(60);

pub trait Mcp {
    /// The whole JSON-RPC response.
    fn request(&mut self, method: &str, params: Value) -> Value;

    fn tool_names(&mut self) -> Vec<String> {
        let response = self.request("tools/list", json!({}));
        let tools = response["result"]["tools"].as_array();
        let tools = tools.unwrap_or_else(|| panic!("{response}")).iter();
        tools
            .map(|tool| tool["name"].as_str().unwrap().to_owned())
            .collect()
    }

    /// The `structuredContent` of a result, as an error if it has `isError`.
    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> Result<Value, Value> {
        tool_result(&self.request("tools/call", json!({"name": tool, "arguments": arguments})))
    }

    #[track_caller]
    fn query(&mut self, sql: &str) -> Result<Value, Value> {
        self.call("postgresql_query", json!({"query": sql}))
    }

    #[track_caller]
    fn execute(&mut self, sql: &str) -> Result<Value, Value> {
        self.call("postgresql_execute", json!({"statement": sql}))
    }
}

/// What `Mcp::call` returns, from the response to a `tools/call`.
#[track_caller]
pub fn tool_result(response: &Value) -> Result<Value, Value> {
    let result = &response["result"];
    assert!(result.is_object(), "{response}");
    let content = result["structuredContent"].clone();
    if result["isError"] == true {
        Err(content)
    } else {
        Ok(content)
    }
}

impl Mcp for Http {
    fn request(&mut self, method: &str, params: Value) -> Value {
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.post("/mcp", message).json(200)
    }
}

/// `pg-policy mcp`, after the handshake.
pub struct Launched {
    pub process: Process,
    lines: Receiver<String>,
    last_id: u64,
    /// Responses that came before they were asked for.
    early: Vec<Value>,
}

impl Launched {
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let mut process = Process::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        process.wait_for_log("serving MCP");
        let output = BufReader::new(process.child.stdout.take().unwrap());
        let (sender, lines) = channel();
        thread::spawn(move || {
            let mut lines = output.lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        let mut client = Self {
            process,
            lines,
            last_id: 0,
            early: Vec::new(),
        };
        let hello = json!({
            "protocolVersion": "2025-11-25", "capabilities": {},
            "clientInfo": {"name": "suite", "version": "1"},
        });
        let response = client.request("initialize", hello);
        assert!(response["result"].is_object(), "{response}");
        client.notify("notifications/initialized", json!({}));
        client
    }

    /// Sends a request without waiting for its response, and returns its id.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        id
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    pub fn response(&mut self, id: u64) -> Value {
        let is_wanted = |message: &Value| message["id"] == id && message["method"].is_null();
        loop {
            if let Some(place) = self.early.iter().position(is_wanted) {
                return self.early.remove(place);
            }
            let line = self.lines.recv_timeout(TIMEOUT).expect("a response");
            let message = serde_json::from_str(&line).expect("only JSON on stdout");
            self.early.push(message);
        }
    }

    fn send(&mut self, message: Value) {
        let input = self.process.child.stdin.as_mut().unwrap();
        input.write_all(format!("{message}\n").as_bytes()).unwrap();
    }
}

impl Mcp for Launched {
    fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.response(id)
    }
}
