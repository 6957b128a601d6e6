//! Routes an upstream's progress to the call that it belongs to. rmcp would hand each notification
//! to a task of its own, where it could overtake another or arrive after the result.

use std::collections::HashMap;

use rmcp::RoleClient;
use rmcp::model::{
    ClientJsonRpcMessage, GetExtensions, GetMeta, JsonRpcMessage, ProgressNotificationParam,
    ProgressToken, ServerJsonRpcMessage, ServerNotification,
};
use rmcp::transport::Transport;
use tokio::sync::mpsc;

/// A sink among a request's extensions receives that request's progress.
pub type Sink = mpsc::Sender<ProgressNotificationParam>;

pub struct Router<T> {
    transport: T,
    listeners: HashMap<ProgressToken, Sink>,
    ends_on_stray_error: bool,
}

impl<T> Router<T> {
    pub fn new(transport: T) -> Self {
        Self {
            transport,
            listeners: HashMap::new(),
            ends_on_stray_error: false,
        }
    }

    /// An HTTP server that has restarted may refuse the old session with errors that name no
    /// request. rmcp would drop them, and leave every call to wait out its timeout.
    pub fn ending_on_stray_error(self) -> Self {
        Self {
            ends_on_stray_error: true,
            ..self
        }
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Router<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        mut message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        if let JsonRpcMessage::Request(sent) = &mut message {
            let listener = sent.request.extensions_mut().remove::<Sink>();
            self.listeners.retain(|_, listener| !listener.is_closed());
            self.listeners
                .extend(sent.request.get_meta().get_progress_token().zip(listener));
        }
        self.transport.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let message = self.transport.receive().await?;
        let is_stray = matches!(&message, JsonRpcMessage::Error(error) if error.id.is_none());
        if is_stray && self.ends_on_stray_error {
            return None;
        }
        if let JsonRpcMessage::Notification(received) = &message
            && let ServerNotification::ProgressNotification(progress) = &received.notification
            && let Some(listener) = self.listeners.get(&progress.params.progress_token)
        {
            // A client that cannot keep up misses some, and does not hold up the others' calls.
            _ = listener.try_send(progress.params.clone());
        }
        Some(message)
    }

    fn close(&mut self) -> impl Future<Output = Result<(), T::Error>> + Send {
        self.transport.close()
    }
}
