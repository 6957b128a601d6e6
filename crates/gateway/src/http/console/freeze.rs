//! The freeze switch.

use axum::Extension;
use maud::html;
use pgclient::error::Error;
use serde::de::IgnoredAny;

use super::frame::PageResult;
use super::session::SignedIn;

pub async fn show(Extension(person): SignedIn) -> PageResult {
    let status = &person.status;
    let content = html! {
        .heading { h1 { "Freeze switch" } }
        form.card.switch method="post" action="freeze" {
            (person.form_field())
            h2 { @if status.frozen { "Agents are frozen" } @else { "Agents are running" } }
            p { "While frozen, every call that is not read-only is denied, whatever the policies, the mode or an approval say." }
            p.quiet {
                "Anyone here can freeze. Thawing needs scope " code { "admin" } ". Both are "
                a href="activity?kind=admin&tool=set_frozen&period=month" { "recorded" } " under the person's name."
            }
            @if status.frozen {
                button.primary name="frozen" value="false" disabled[!status.is_admin] { "Thaw" }
            } @else {
                button.danger name="frozen" value="true" { "Freeze all agents" }
            }
        }
    };
    Ok(person.page("freeze", "Freeze switch", content))
}

pub async fn switch(Extension(person): SignedIn) -> PageResult {
    let frozen = person.fields.parsed::<bool>("frozen", "true or false")?;
    let frozen = frozen.ok_or_else(|| Error::bad_argument("frozen is missing"))?;
    let sql = "SELECT to_json(pg_policy.set_frozen($1, $2))";
    person
        .ask::<IgnoredAny>(sql, &[Some(&frozen.to_string())])
        .await?;
    Ok(person.place.redirect("freeze"))
}
