//! Links between the pages lead somewhere.

use super::page::{Page, heading};
use crate::harness::*;

fn targets(page: &Page) -> Vec<&str> {
    let links = page.prose.iter().flat_map(|line| line.split("](").skip(1));
    let targets = links.filter_map(|link| Some(link.split_once(')')?.0));
    targets.filter(|target| !target.contains("://")).collect()
}

/// As GitHub spells it.
fn anchor_of(title: &str) -> String {
    let is_kept = |c: &char| c.is_alphanumeric() || "_- ".contains(*c);
    let kept: String = title.chars().filter(is_kept).collect();
    kept.to_lowercase().replace(' ', "-")
}

fn resolves(page: &Page, target: &str) -> bool {
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    let file = match file {
        "" => page.path.clone(),
        file => page.path.with_file_name(file),
    };
    let has_anchor = || {
        let prose = Page::read(&file).prose;
        let mut titles = prose.iter().filter_map(|line| heading(line));
        titles.any(|title| anchor_of(title) == anchor)
    };
    file.exists() && (anchor.is_empty() || has_anchor())
}

#[test]
fn every_link_finds_its_file_and_heading() {
    let mut broken = Vec::new();
    for page in Page::all() {
        let targets = targets(&page).into_iter();
        let lost = targets.filter(|target| !resolves(&page, target));
        broken.extend(lost.map(|target| format!("{}: {target}", page.name())));
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_leads_to_every_page_of_the_manual() {
    let readme = Page::read(&repository().join("README.md"));
    let linked: Vec<_> = targets(&readme)
        .into_iter()
        .map(|target| repository().join(target))
        .collect();
    for page in files_under(&repository().join("docs"), "md") {
        assert!(linked.contains(&page), "no link to {page:?}");
    }
}
