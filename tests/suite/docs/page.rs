//! A Markdown page, as its prose and its fenced blocks.

use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::*;

pub struct Page {
    pub path: PathBuf,
    /// The lines outside the blocks.
    pub prose: Vec<String>,
    pub blocks: Vec<Block>,
}

pub struct Block {
    pub line: usize,
    /// The last heading above it.
    pub section: String,
    pub language: String,
    pub code: String,
    /// It follows a comment that says why it is not run.
    pub is_excused: bool,
}

impl Page {
    pub fn read(path: &Path) -> Self {
        let text = fs::read_to_string(path).unwrap();
        let (mut prose, mut blocks) = (Vec::<String>::new(), Vec::new());
        let (mut section, mut is_excused) = ("", false);
        let mut lines = text.lines().zip(1..);
        while let Some((text, line)) = lines.next() {
            if let Some((indent, language)) = text.split_once("```") {
                let inside = lines.by_ref().take_while(|(text, _)| text.trim() != "```");
                let code = inside.map(|(text, _)| text.strip_prefix(indent).unwrap_or(text));
                blocks.push(Block {
                    line,
                    section: section.to_owned(),
                    language: language.to_owned(),
                    code: code.flat_map(|text| [text, "\n"]).collect(),
                    is_excused: std::mem::take(&mut is_excused),
                });
            } else if !text.is_empty() {
                section = heading(text).unwrap_or(section);
                let reason = text.trim().strip_prefix("<!-- not run: ");
                is_excused = reason.is_some_and(|reason| reason != "-->");
                prose.push(text.to_owned());
            }
        }
        let path = path.to_owned();
        Self {
            path,
            prose,
            blocks,
        }
    }

    /// The pages at the top of the repository and under `docs/`.
    pub fn all() -> Vec<Self> {
        let top = fs::read_dir(repository()).unwrap();
        let top = top.map(|entry| entry.unwrap().path());
        let top = top.filter(|path| path.extension().is_some_and(|found| found == "md"));
        let pages = top.chain(files_under(&repository().join("docs"), "md"));
        pages.map(|path| Self::read(&path)).collect()
    }

    pub fn name(&self) -> &str {
        self.path.file_stem().unwrap().to_str().unwrap()
    }
}

pub fn heading(line: &str) -> Option<&str> {
    let title = line.strip_prefix('#')?.trim_start_matches('#');
    title.strip_prefix(' ')
}
