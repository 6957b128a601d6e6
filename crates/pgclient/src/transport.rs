//! The socket to one server, encrypted or not.

use std::path::PathBuf;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, future, io};

use anyhow::{Result, bail};
use bytes::BytesMut;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::{TcpStream, UnixStream};
use tokio_openssl::SslStream;
use tokio_postgres::tls::{ChannelBinding, TlsConnect, TlsStream};

use super::certificates::end_point_hash;
use super::tls::Tls;

#[derive(Clone)]
pub enum Address {
    Unix(PathBuf),
    /// `name` is what the certificate must say, which `hostaddr` can set apart from `host`.
    Tcp {
        host: String,
        port: u16,
        name: String,
    },
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unix(path) => write!(f, "{}", path.display()),
            Self::Tcp { host, port, .. } => write!(f, "{host} port {port}"),
        }
    }
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send + Sync {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync> Stream for T {}

pub struct Transport(Kind);

enum Kind {
    Unix(UnixStream),
    Tcp(TcpStream),
    Tls(SslStream<TcpStream>),
}

impl Transport {
    pub async fn open(
        address: &Address,
        tls: Option<&Tls>,
        keepalive: Option<&TcpKeepalive>,
    ) -> Result<Self> {
        let (mut socket, name) = match address {
            Address::Unix(path) => return Ok(Self(Kind::Unix(UnixStream::connect(path).await?))),
            Address::Tcp { host, port, name } => {
                (TcpStream::connect((&**host, *port)).await?, name)
            }
        };
        socket.set_nodelay(true)?;
        if let Some(keepalive) = keepalive {
            SockRef::from(&socket).set_tcp_keepalive(keepalive)?;
        }
        let Some(tls) = tls else {
            return Ok(Self(Kind::Tcp(socket)));
        };
        if !tls.is_direct {
            let mut request = BytesMut::new();
            postgres_protocol::message::frontend::ssl_request(&mut request);
            socket.write_all(&request).await?;
            if socket.read_u8().await? != b'S' {
                bail!("the server does not offer TLS");
            }
        }
        Ok(Self(Kind::Tls(tls.handshake(socket, name).await?)))
    }

    fn stream(&mut self) -> Pin<&mut dyn Stream> {
        Pin::new(match &mut self.0 {
            Kind::Unix(stream) => stream,
            Kind::Tcp(stream) => stream,
            Kind::Tls(stream) => stream,
        })
    }
}

impl AsyncRead for Transport {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.stream().poll_read(cx, buffer)
    }
}

impl AsyncWrite for Transport {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_flush(cx)
    }

    /// tokio-postgres would close its half behind a request to cancel. PgBouncer takes that for a
    /// client that has left, and some versions then crash. Dropping the transport closes it.
    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

impl TlsStream for &mut Transport {
    fn channel_binding(&self) -> ChannelBinding {
        let Kind::Tls(stream) = &self.0 else {
            return ChannelBinding::none();
        };
        (stream.ssl().peer_certificate())
            .and_then(|certificate| end_point_hash(&certificate))
            .map_or_else(ChannelBinding::none, ChannelBinding::tls_server_end_point)
    }
}

/// Lends an open transport to tokio-postgres, in the place where it expects to start TLS. That
/// way it can bind the login to the channel, and we get the transport back afterwards.
pub struct AlreadyOpen;

impl<'a> TlsConnect<&'a mut Transport> for AlreadyOpen {
    type Stream = &'a mut Transport;
    type Error = io::Error;
    type Future = future::Ready<io::Result<Self::Stream>>;

    fn connect(self, transport: &'a mut Transport) -> Self::Future {
        future::ready(Ok(transport))
    }
}
