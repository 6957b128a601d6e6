//! The settings that the session's binding fixes, kept in step with the binding.

use std::cell::RefCell;
use std::rc::Rc;

use crate::pg::{FixedSetting, activity};
use crate::store::bindings::Binding;

/// Code can catch a cancellation and go on. It cannot catch the loss of its client.
const CLIENT_CHECK: (&str, &str) = ("client_connection_check_interval", "2s");

thread_local! {
    static FIXED: RefCell<Vec<FixedSetting>> = const { RefCell::new(Vec::new()) };
    /// The binding whose settings these are, once all of them are in place.
    static OWNER: RefCell<Option<Rc<Binding>>> = const { RefCell::new(None) };
}

pub fn are_none() -> bool {
    FIXED.with_borrow(Vec::is_empty)
}

/// The binding as it was when the session last looked.
pub fn binding() -> Option<Rc<Binding>> {
    OWNER.with_borrow(Clone::clone)
}

pub fn apply(binding: Option<&Rc<Binding>>) {
    if OWNER.with_borrow(|owner| {
        owner
            .as_ref()
            .zip(binding)
            .is_some_and(|(owner, binding)| Rc::ptr_eq(owner, binding))
    }) {
        return FIXED.with_borrow(|all| all.iter().for_each(FixedSetting::hold));
    }
    OWNER.set(None);
    FIXED.take().into_iter().for_each(FixedSetting::release);
    let own = binding.iter().flat_map(|binding| &binding.settings);
    let own = own.map(|(name, value)| (name.as_str(), value.as_str()));
    let is_own = |wanted: &str| {
        own.clone()
            .any(|(name, _)| name.eq_ignore_ascii_case(wanted))
    };
    // Changing the first would bring back the statements that are hidden in `pg_stat_activity`.
    let ours = activity::CLEARING_SETTING.into_iter().chain([CLIENT_CHECK]);
    let ours = ours.filter(|(name, _)| binding.is_some() && !is_own(name));
    for (name, value) in own.clone().chain(ours) {
        let fixed = FixedSetting::new(name, value);
        FIXED.with_borrow_mut(|all| all.push(fixed));
    }
    OWNER.set(binding.cloned());
}
