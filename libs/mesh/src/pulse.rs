//! Signs of life on a connection, which HTTP/2 keeps to itself.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::task::AtomicWaker;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub(crate) struct Pulse {
    last_heard: Mutex<Option<Instant>>,
    greeted: CancellationToken,
    ended: CancellationToken,
    failure: Mutex<Option<io::Error>>,
    reader: AtomicWaker,
    writer: AtomicWaker,
}

impl Pulse {
    /// Waits for the server's first word. A paused process still has its kernel accept
    /// connections, and TLS 1.3 refuses a client's certificate only after the handshake.
    pub async fn greeting(&self) -> io::Result<()> {
        tokio::select! {
            biased;
            () = self.greeted.cancelled() => Ok(()),
            () = self.ended() => Err(self.failure.lock().take().unwrap_or_else(|| {
                io::Error::new(io::ErrorKind::UnexpectedEof, "the server hung up")
            })),
        }
    }

    pub fn last_heard(&self) -> Option<Instant> {
        *self.last_heard.lock()
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    pub async fn ended(&self) {
        self.ended.cancelled().await;
    }

    /// Fails every call and watch on the connection.
    pub fn end(&self) {
        self.ended.cancel();
        self.reader.wake();
        self.writer.wake();
    }

    fn check(&self, waker: &AtomicWaker, context: &Context<'_>) -> io::Result<()> {
        waker.register(context.waker());
        if self.has_ended() {
            return Err(io::Error::new(io::ErrorKind::TimedOut, "the server fell silent"));
        }
        Ok(())
    }
}

pub(crate) trait Wire: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Wire for T {}

/// A connection that feeds a [`Pulse`].
pub(crate) struct Monitored {
    pub wire: Box<dyn Wire>,
    pub pulse: Arc<Pulse>,
}

impl Drop for Monitored {
    fn drop(&mut self) {
        self.pulse.end();
    }
}

impl AsyncRead for Monitored {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.pulse.check(&self.pulse.reader, context)?;
        let before = buffer.filled().len();
        let outcome = ready!(Pin::new(&mut self.wire).poll_read(context, buffer));
        if let Err(error) = &outcome {
            *self.pulse.failure.lock() = Some(io::Error::new(error.kind(), error.to_string()));
        } else if buffer.filled().len() > before
            && self.pulse.last_heard.lock().replace(Instant::now()).is_none()
        {
            self.pulse.greeted.cancel();
        }
        Poll::Ready(outcome)
    }
}

impl AsyncWrite for Monitored {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.pulse.check(&self.pulse.writer, context)?;
        Pin::new(&mut self.wire).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.pulse.check(&self.pulse.writer, context)?;
        Pin::new(&mut self.wire).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.pulse.check(&self.pulse.writer, context)?;
        Pin::new(&mut self.wire).poll_shutdown(context)
    }
}
