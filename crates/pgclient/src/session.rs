//! One connection, once tokio-postgres has logged in.
//!
//! Its client cannot run an agent's SQL: it holds a whole row in memory however large, gives text
//! only without types, and looks types up through named statements, which a transaction pooler
//! breaks. So batches go out through its protocol crate, as unnamed statements with text results.

use std::io;

use bytes::{Buf, BytesMut};
use futures_util::FutureExt;
use postgres_protocol::message::backend::{self, ErrorFields, Header, Message};
use postgres_protocol::message::frontend;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_postgres::fallible_iterator::FallibleIterator;

use super::cancel::Canceller;
use super::step::{Excess, Reply, Step};
use super::transport::Transport;
use crate::error::{Error, PAST_LIMIT, Report, Result, UNSUPPORTED};

/// The limit on any message but a row. An error can quote a value of any size.
const MESSAGE_BYTES: usize = 256 << 10;
const READ_BYTES: usize = 16 << 10;
const WARNINGS: usize = 10;
const IDLE: u8 = b'I';

pub struct Session {
    transport: Transport,
    pub(super) canceller: Canceller,
    input: BytesMut,
    /// What is left of a message that is being passed over.
    to_skip: usize,
    /// Requests that the server has yet to finish answering.
    unanswered: usize,
    /// A batch is under way, or was given up.
    is_busy: bool,
    /// A reset has been sent behind the last batch.
    is_resetting: bool,
    status: u8,
    announcement: Option<String>,
}

enum Received {
    Message(Message),
    /// One with this tag was too large to read.
    Skipped(u8),
}

impl Session {
    pub(super) fn new(transport: Transport, canceller: Canceller) -> Self {
        Self {
            transport,
            canceller,
            input: BytesMut::new(),
            to_skip: 0,
            unanswered: 0,
            is_busy: false,
            is_resetting: false,
            status: IDLE,
            announcement: None,
        }
    }

    /// Runs the steps in one round trip. After one fails, the rest do not run.
    pub async fn run(&mut self, steps: &[Step<'_>]) -> Result<Vec<Reply>> {
        self.exchange(steps, false).await
    }

    pub async fn one(&mut self, step: Step<'_>) -> Result<Reply> {
        Ok(self.run(&[step]).await?.remove(0))
    }

    /// Runs the steps, and then rolls back and discards all that they may have left in the session.
    /// That is sent along with them, so a pooler keeps it on the same server connection.
    pub async fn run_and_reset(&mut self, steps: &[Step<'_>]) -> Result<Vec<Reply>> {
        self.exchange(steps, true).await
    }

    /// The extension's last INFO message in the last exchange, however that ended.
    pub fn take_announcement(&mut self) -> Option<String> {
        self.announcement.take()
    }

    pub fn is_in_transaction(&self) -> bool {
        self.status != IDLE && !self.is_resetting
    }

    pub fn is_busy(&self) -> bool {
        self.is_busy
    }

    /// Whether it is clean, and the server has not hung up while it lay idle.
    pub(super) async fn is_reusable(&mut self) -> bool {
        self.finish_reset().await.is_ok()
            && self.status == IDLE
            && self.receive(0).now_or_never().is_none()
    }

    /// Waits until the server has answered everything. False if any of that was an error.
    pub(super) async fn drain(&mut self) -> io::Result<bool> {
        let mut is_clean = true;
        while self.unanswered > 0 {
            is_clean &= !matches!(
                self.receive(0).await?,
                Received::Message(Message::ErrorResponse(_))
            );
        }
        Ok(is_clean)
    }

    async fn finish_reset(&mut self) -> io::Result<()> {
        if self.is_busy || !self.drain().await? {
            self.is_busy = true;
            return Err(io::Error::other("the connection could not be reset"));
        }
        self.is_resetting = false;
        Ok(())
    }

    async fn exchange(&mut self, steps: &[Step<'_>], resets: bool) -> Result<Vec<Reply>> {
        self.announcement = None;
        let mut output = BytesMut::new();
        steps.iter().try_for_each(|step| step.encode(&mut output))?;
        frontend::sync(&mut output);
        // After a COMMIT, a ROLLBACK would put a warning in the server's log.
        let is_committing = steps.last().is_some_and(|step| step.is_commit);
        let reset = &["ROLLBACK", "DISCARD ALL"][if resets {
            usize::from(is_committing)
        } else {
            2
        }..];
        let outcome = async {
            self.finish_reset().await?;
            reset
                .iter()
                .try_for_each(|sql| frontend::query(sql, &mut output))?;
            (self.is_busy, self.is_resetting, self.unanswered) = (true, resets, 1 + reset.len());
            self.transport.write_all(&output).await?;
            self.transport.flush().await?;
            self.read_replies(steps).await
        };
        outcome
            .await
            .unwrap_or_else(|cause| Err(Error::unavailable("the database", cause)))
    }

    async fn read_replies(&mut self, steps: &[Step<'_>]) -> io::Result<Result<Vec<Reply>>> {
        let (mut replies, mut failure) = (Vec::with_capacity(steps.len()), None);
        let (mut reply, mut bytes) = (Reply::default(), 0);
        loop {
            let step = steps.get(replies.len());
            let has_room =
                |step: &&Step<'_>| reply.cut_by.is_none() && reply.rows.len() < step.limit.rows;
            let room = step.filter(has_room).map(|step| step.limit.bytes - bytes);
            let message = match self.receive(room.unwrap_or(0)).await? {
                Received::Message(message) => message,
                Received::Skipped(backend::DATA_ROW_TAG) => {
                    let cause =
                        *reply
                            .cut_by
                            .get_or_insert(if room.is_some() { "bytes" } else { "rows" });
                    match step.map(|step| step.excess) {
                        Some(Excess::Fail) => {
                            return Ok(Err(Error::new(
                                PAST_LIMIT,
                                "the database's answer is too large",
                            )));
                        }
                        // The rows still to come could be as large, so we do not wait for them.
                        Some(Excess::Stop)
                            if cause == "bytes" && replies.len() + 1 == steps.len() =>
                        {
                            replies.push(reply);
                            return Ok(Ok(replies));
                        }
                        _ => continue,
                    }
                }
                Received::Skipped(backend::ERROR_RESPONSE_TAG) => {
                    failure = Some(Error::new(
                        PAST_LIMIT,
                        "the statement failed, with an error too long to show",
                    ));
                    continue;
                }
                Received::Skipped(_) => continue,
            };
            match message {
                Message::RowDescription(body) => {
                    reply.columns = body
                        .fields()
                        .map(|field| Ok((field.name().to_owned(), field.type_oid())))
                        .collect()?;
                }
                Message::ParameterDescription(body) => {
                    reply.parameter_count = body.parameters().count()?;
                }
                Message::DataRow(body) => {
                    bytes += body.buffer().len();
                    let text = |range| String::from_utf8_lossy(&body.buffer()[range]).into_owned();
                    reply
                        .rows
                        .push(body.ranges().map(|range| Ok(range.map(text))).collect()?);
                }
                Message::CommandComplete(body) => {
                    reply.tag = body.tag()?.to_owned();
                    replies.push(std::mem::take(&mut reply));
                    bytes = 0;
                }
                Message::PortalSuspended | Message::EmptyQueryResponse => {
                    replies.push(std::mem::take(&mut reply));
                    bytes = 0;
                }
                Message::NoticeResponse(body) => {
                    let (severity, notice) = report(body.fields())?;
                    if let Some(show) = step.and_then(|step| step.on_warning)
                        && severity == "WARNING"
                    {
                        show(&notice);
                    }
                    // One with a context is from code, and may quote what that has read.
                    if step.is_some_and(|step| step.is_commit || step.on_warning.is_some())
                        && severity == "WARNING"
                        && !notice.has_context
                        && reply.warnings.len() < WARNINGS
                    {
                        reply.warnings.push(notice.message.clone());
                    }
                    // An agent's own code can send an INFO too, but not from that routine.
                    if severity == "INFO" && notice.routine == "pg_policy" {
                        self.announcement = Some(notice.message);
                    }
                }
                Message::ErrorResponse(body) => match report(body.fields())? {
                    (severity, error) if severity == "ERROR" => failure = Some(error.into()),
                    (_, fatal) => return Err(io::Error::other(fatal.message)),
                },
                Message::CopyInResponse(_) | Message::CopyOutResponse(_) => {
                    let error =
                        Error::new(UNSUPPORTED, "COPY to or from the client is not supported");
                    return Ok(Err(error.hint("Use SELECT or INSERT.")));
                }
                Message::ReadyForQuery(_) if failure.is_none() && replies.len() != steps.len() => {
                    return Err(io::Error::other("the server left a statement unanswered"));
                }
                Message::ReadyForQuery(_) => {
                    self.is_busy = false;
                    return Ok(failure.map_or(Ok(replies), Err));
                }
                _ => {}
            }
        }
    }

    /// Reads a row only if it fits in `row_bytes`. Dropping this future loses nothing.
    async fn receive(&mut self, row_bytes: usize) -> io::Result<Received> {
        loop {
            let skipped = self.to_skip.min(self.input.len());
            self.input.advance(skipped);
            self.to_skip -= skipped;
            if let Some(header) = Header::parse(&self.input)? {
                let length = header.len() as usize + 1;
                if length
                    > if header.tag() == backend::DATA_ROW_TAG {
                        row_bytes
                    } else {
                        MESSAGE_BYTES
                    }
                {
                    self.to_skip = length;
                    return Ok(Received::Skipped(header.tag()));
                }
                if let Some(message) = Message::parse(&mut self.input)? {
                    if let Message::ReadyForQuery(body) = &message {
                        (self.status, self.unanswered) =
                            (body.status(), self.unanswered.saturating_sub(1));
                    }
                    return Ok(Received::Message(message));
                }
            }
            self.input.reserve(READ_BYTES);
            if self.transport.read_buf(&mut self.input).await? == 0 {
                return Err(io::Error::other("the server closed the connection"));
            }
        }
    }
}

/// The severity and the text of an error or a notice.
fn report(mut fields: ErrorFields<'_>) -> io::Result<(String, Report)> {
    let (mut severity, mut report) = (String::new(), Report::default());
    while let Some(field) = fields.next()? {
        let text = String::from_utf8_lossy(field.value_bytes()).into_owned();
        match field.type_() {
            // The second is never translated, but a pooler sends only the first.
            b'S' | b'V' => severity = text,
            b'C' => report.sqlstate = text,
            b'M' => report.message = text,
            b'D' => report.detail = Some(text),
            b'H' => report.hint = Some(text),
            b's' => report.schema = Some(text),
            b't' => report.table = Some(text),
            b'n' => report.refusal = model::ErrorCause::parse(&text),
            b'W' => report.has_context = true,
            b'R' => report.routine = text,
            _ => {}
        }
    }
    Ok((severity, report))
}
