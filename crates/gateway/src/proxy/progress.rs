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

/// Put among a request's extensions, it receives that request's progress.
pub type Listener = mpsc::Sender<ProgressNotificationParam>;

pub struct Router<T> {
    transport: T,
    listeners: HashMap<ProgressToken, Listener>,
}

impl<T> Router<T> {
    pub fn new(transport: T) -> Self {
        Self {
            transport,
            listeners: HashMap::new(),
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
            let listener = sent.request.extensions_mut().remove::<Listener>();
            self.listeners.retain(|_, listener| !listener.is_closed());
            self.listeners
                .extend(sent.request.get_meta().get_progress_token().zip(listener));
        }
        self.transport.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let message = self.transport.receive().await?;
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
