//! Server settings that this session can neither change nor reset.
//!
//! A fixed setting is made superuser-only in this backend, and its value becomes the one that
//! RESET goes back to. The server's own checks then do the rest.

use std::ffi::{CStr, CString};

use pgrx::pg_sys::{self, GucAction, GucContext, GucSource, config_generic};

use super::{c_string, report};
use crate::error::{Error, Result};

/// These say who the session is, which is not for a binding to decide.
const IDENTITY: [&str; 2] = ["role", "session_authorization"];

/// Whether it changes who the session is, or is one that only a superuser may set. A fixed one is.
pub fn is_privileged_setting(name: &str) -> bool {
    // SAFETY: the record is read at once.
    let is_superusers =
        |record: *mut config_generic| unsafe { (*record).context } == GucContext::PGC_SUSET;
    IDENTITY.contains(&&*name.to_ascii_lowercase())
        || find(&c_string(name)).is_some_and(is_superusers)
}

pub struct FixedSetting {
    name: CString,
    value: CString,
    former_default: CString,
    former_context: GucContext::Type,
}

impl FixedSetting {
    /// Fails unless any user could give the setting this value.
    pub fn check(name: &str, value: &str) -> Result<()> {
        let refuse = |cause: String| {
            Error::bad_argument(format!("setting {name:?} cannot be fixed: {cause}"))
        };
        let (c_name, value) = (c_string(name), c_string(value));
        // SAFETY: a check changes nothing, and the record is read at once.
        let context = report::catch(|| unsafe {
            apply(
                &c_name,
                Some(&value),
                GucContext::PGC_USERSET,
                GucSource::PGC_S_TEST,
            );
            Ok((*record(&c_name)).context)
        });
        if context.map_err(|error| refuse(error.to_string()))? != GucContext::PGC_USERSET
            || IDENTITY.contains(&&*name.to_ascii_lowercase())
        {
            return Err(refuse("it is not one that a user may set".into())
                .hint("Use ALTER ROLE ... SET for it."));
        }
        Ok(())
    }

    pub fn new(name: &str, value: &str) -> Self {
        let name = c_string(name);
        // SAFETY: the record is read at once, and the default is null or a string.
        let fixed = unsafe {
            let former_context = (*record(&name)).context;
            let default = pg_sys::GetConfigOptionResetString(name.as_ptr());
            let former_default = default
                .as_ref()
                .map_or(c"", |text| CStr::from_ptr(text))
                .to_owned();
            Self {
                name,
                value: c_string(value),
                former_default,
                former_context,
            }
        };
        fixed.hold();
        fixed
    }

    /// Sets it again, since a rollback can bring back a value from before it was fixed.
    pub fn hold(&self) {
        force(&self.name, &self.value, GucContext::PGC_SUSET);
    }

    pub fn release(self) {
        force(&self.name, &self.former_default, self.former_context);
    }
}

fn force(name: &CStr, value: &CStr, context: GucContext::Type) {
    // SAFETY: the record stays put until a library is loaded. A value from this source is not
    // transactional, but yields to an earlier SET unless that is forgotten first.
    unsafe {
        let record = record(name);
        // Never to the default source: from 16 on, the server keeps a list of the others.
        ((*record).source, (*record).context) =
            ((*record).source.min(GucSource::PGC_S_OVERRIDE), context);
        apply(
            name,
            Some(value),
            GucContext::PGC_SUSET,
            GucSource::PGC_S_OVERRIDE,
        );
    }
}

/// Sets a value, or with source `PGC_S_TEST` only checks it. `None` stands for the default.
fn apply(name: &CStr, value: Option<&CStr>, context: GucContext::Type, source: GucSource::Type) {
    let (value, is_real) = (
        value.map_or(std::ptr::null(), CStr::as_ptr),
        source != GucSource::PGC_S_TEST,
    );
    // SAFETY: the server copies both strings.
    unsafe {
        pg_sys::set_config_option(
            name.as_ptr(),
            value,
            context,
            source,
            GucAction::GUC_ACTION_SET,
            is_real,
            pg_sys::PGERROR as i32,
            false,
        )
    };
}

/// The server's record of a setting, which is made if the name is a custom one.
fn record(name: &CStr) -> *mut config_generic {
    // Checking a reset makes the record, or raises.
    let made = || {
        apply(name, None, GucContext::PGC_SUSET, GucSource::PGC_S_TEST);
        find(name)
    };
    find(name).or_else(made).unwrap_or_else(|| {
        report::raise(Error::bad_argument(
            "that is an old name of another setting",
        ))
    })
}

#[cfg(not(any(feature = "pg14", feature = "pg15")))]
fn find(name: &CStr) -> Option<*mut config_generic> {
    // SAFETY: a look-up that is allowed to fail.
    let record = unsafe { pg_sys::find_option(name.as_ptr(), false, true, pg_sys::PGERROR as i32) };
    (!record.is_null()).then_some(record)
}

#[cfg(any(feature = "pg14", feature = "pg15"))]
fn find(name: &CStr) -> Option<*mut config_generic> {
    // The server's own order, in which a letter is a C `char`.
    fn folded(name: &CStr) -> impl Iterator<Item = std::ffi::c_char> {
        name.to_bytes()
            .iter()
            .map(|it| it.to_ascii_lowercase() as _)
    }
    // SAFETY: the array has that many records, and each has a name.
    unsafe {
        let count = pg_sys::GetNumConfigOptions() as usize;
        let all = std::slice::from_raw_parts(pg_sys::get_guc_variables(), count);
        let place =
            all.binary_search_by(|&it| folded(CStr::from_ptr((*it).name)).cmp(folded(name)));
        place.ok().map(|place| all[place])
    }
}
