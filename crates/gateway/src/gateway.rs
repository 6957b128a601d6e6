//! What the transports share.

use std::sync::Arc;

use crate::config::Config;
use crate::data::Data;
use crate::policy::Policy;

pub struct Gateway {
    pub policy: Arc<Policy>,
    pub data: Option<Data>,
    pub allows_writes: bool,
}

impl Gateway {
    /// Fails, with the cause and the fix, unless everything is in place.
    pub async fn open(config: &Config) -> anyhow::Result<Arc<Self>> {
        let policy = Policy::open(&config.policy_url, config.limits.pool_size).await?;
        let data = match &config.data_url {
            Some(url) => Some(Data::open(url, Arc::clone(&policy), config.limits).await?),
            None => None,
        };
        if data.is_none() && config.allows_writes {
            tracing::warn!("--allow-writes has no effect without --data-url");
        }
        Ok(Arc::new(Self {
            policy,
            data,
            allows_writes: config.allows_writes,
        }))
    }
}
