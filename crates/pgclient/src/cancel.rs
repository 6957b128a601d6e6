//! Asking a server to stop what a session is running.

use anyhow::Result;
use tokio::io::AsyncReadExt;
use tokio_postgres::CancelToken;

use super::tls::Tls;
use super::transport::{Address, AlreadyOpen, Transport};

pub struct Canceller {
    pub address: Address,
    pub tls: Option<Tls>,
    pub token: CancelToken,
}

impl Canceller {
    pub async fn cancel(&self) -> Result<()> {
        let mut transport = Transport::open(&self.address, self.tls.as_ref(), None).await?;
        self.token
            .cancel_query_raw(&mut transport, AlreadyOpen)
            .await?;
        // The server answers by hanging up.
        _ = transport.read_u8().await;
        Ok(())
    }
}
