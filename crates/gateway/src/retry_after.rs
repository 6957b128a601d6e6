//! Another server's `Retry-After` header.

use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use chrono::DateTime;

/// A wrong clock or a slip must not silence a server for good.
const LONGEST: Duration = Duration::from_secs(3600);

/// The value is a number of seconds or a date.
pub fn parse(value: &str) -> Option<Duration> {
    let seconds = match value.trim().parse() {
        Ok(seconds) => seconds,
        Err(_) => {
            let date = DateTime::parse_from_rfc2822(value.trim()).ok()?.timestamp();
            let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs();
            u64::try_from(date).ok()?.saturating_sub(now)
        }
    };
    Some(Duration::from_secs(seconds).min(LONGEST))
}

/// Until when a server is sent nothing.
#[derive(Default)]
pub struct Respite(Mutex<Option<Instant>>);

impl Respite {
    pub fn extend(&self, wait: Duration) {
        let mut end = self.0.lock().expect("never poisoned");
        *end = (*end).max(Some(Instant::now() + wait));
    }

    pub fn left(&self) -> Option<Duration> {
        let end = (*self.0.lock().expect("never poisoned"))?;
        end.checked_duration_since(Instant::now())
    }
}
