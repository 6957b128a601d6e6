//! What the transports share.

use std::sync::Arc;

use crate::config::Config;
use crate::data::Data;
use crate::policy::Policy;
use crate::proxy::Proxy;

pub struct Gateway {
    pub policy: Arc<Policy>,
    pub data: Option<Data>,
    pub proxy: Proxy,
    pub allows_writes: bool,
}

impl Gateway {
    /// Fails, with the cause and the fix, unless everything is in place.
    pub async fn open(config: Config) -> anyhow::Result<Arc<Self>> {
        let policy = Policy::open(&config.policy_url, config.limits.pool_size).await?;
        let data = match &config.data_url {
            Some(url) => Some(Data::open(url, Arc::clone(&policy), config.limits).await?),
            None => None,
        };
        if data.is_none() && config.allows_writes {
            tracing::warn!("--allow-writes has no effect without --data-url");
        }
        Ok(Arc::new(Self {
            proxy: Proxy::start(
                config.servers,
                Arc::clone(&policy),
                config.redactor,
                config.limits.max_result_bytes,
            ),
            policy,
            data,
            allows_writes: config.allows_writes,
        }))
    }
}
