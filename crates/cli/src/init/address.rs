//! The address to print for the new logins, which `pg_hba.conf` may treat unlike the superuser.

use anyhow::Result;
use pgclient::{Conninfo, Pool};

use super::SetUp;
use super::installer::Installer;
use crate::commands::warn;

/// Otherwise another program could have the port, and ask for the password.
const LISTENS_ON_LOCALHOST: &str = r"SELECT to_json(
    current_setting('listen_addresses') ~ '(^|,)\s*(\*|localhost|127\.0\.0\.1|0\.0\.0\.0)\s*(,|$)')";

/// A socket often admits only the system's own users, as Debian's does.
pub(super) async fn choose(
    installer: &mut Installer<'_>,
    given: Conninfo,
    set_up: &SetUp,
) -> Conninfo {
    let Err(error) = try_login(&given, set_up).await else {
        return given;
    };
    if let Some(over_tcp) = given.at_localhost()
        && installer
            .ask(LISTENS_ON_LOCALHOST, &[])
            .await
            .unwrap_or(false)
        && try_login(&over_tcp, set_up).await.is_ok()
    {
        return over_tcp;
    }
    if set_up.stdio.password.is_some() {
        warn(&format!(
            "the new logins cannot connect yet: {error:#}\n\
             hint: Let them log in with a password in pg_hba.conf, and reload the server."
        ));
    }
    given
}

/// Only a password that this run has made can be tried. Without one, it is enough to be asked for it.
async fn try_login(info: &Conninfo, set_up: &SetUp) -> Result<()> {
    let (role, password) = (&set_up.stdio.role, set_up.stdio.password.as_deref());
    let info = Conninfo::parse(&info.url_for(role, password, &set_up.database))?;
    match Pool::open("the database", &info, 1, |_| ()).await {
        Err(error) if password.is_none() && format!("{error:#}").contains("password") => Ok(()),
        opened => opened.map(drop),
    }
}
