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
use tokio_postgres::tls::{ChannelBinding, MakeTlsConnect, TlsConnect, TlsStream};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::certificates;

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

#[derive(Clone)]
pub struct Tls {
    pub connector: MakeRustlsConnect,
    /// Begins the handshake without asking first.
    pub is_direct: bool,
}

trait Plain: AsyncRead + AsyncWrite + Unpin + Send + Sync {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync> Plain for T {}

type Encrypted = <MakeRustlsConnect as MakeTlsConnect<TcpStream>>::Stream;

pub struct Transport(Kind);

enum Kind {
    Unix(UnixStream),
    Tcp(TcpStream),
    Tls(Box<Encrypted>),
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
        let connect =
            MakeTlsConnect::<TcpStream>::make_tls_connect(&mut tls.connector.clone(), name)?;
        let stream = connect.connect(socket).await;
        Ok(Self(Kind::Tls(Box::new(
            stream.map_err(certificates::explain)?,
        ))))
    }

    fn stream(&mut self) -> Pin<&mut dyn Plain> {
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
        match &self.0 {
            Kind::Tls(stream) => stream.channel_binding(),
            _ => ChannelBinding::none(),
        }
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
