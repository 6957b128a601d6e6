//! The source keeps to the shape that `docs/architecture.md` describes.

use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::*;

/// The modules that the table under `heading` names in its first column, in order.
fn layers(heading: &str, prefix: &str) -> Vec<String> {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let (_, table) = page.split_once(heading).expect("the table is there");
    let rows = table.lines().skip(1).take_while(|row| row.starts_with('|'));
    let cells = rows.filter_map(|row| row.split('|').nth(1));
    cells
        .flat_map(|cell| cell.split('`').skip(1).step_by(2))
        .filter_map(|path| Some(module_of(Path::new(path.strip_prefix(prefix)?))))
        .collect()
}

/// The top-level module, for a path below a crate's `src`.
fn module_of(path: &Path) -> String {
    let first = path.iter().next().unwrap().to_str().unwrap();
    first.trim_end_matches(".rs").to_owned()
}

fn sources(directory: &str) -> Vec<(PathBuf, String)> {
    let root = repository().join(directory);
    let read = |file: PathBuf| {
        let text = fs::read_to_string(&file).unwrap();
        (file.strip_prefix(&root).unwrap().to_owned(), text)
    };
    files_under(&root, "rs").into_iter().map(read).collect()
}

/// The first name of each path that starts at the crate's root, `crate::{a, b::c}` included.
fn imports(source: &str) -> Vec<&str> {
    fn first_name(path: &str) -> &str {
        let mut names = path
            .trim_start()
            .split(|c: char| !c.is_alphanumeric() && c != '_');
        names.next().unwrap()
    }
    let mut names = Vec::new();
    for path in source.split("crate::").skip(1) {
        names.push(first_name(path));
        let mut depth = 0;
        for (at, character) in path.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (0, _) => break,
                (1, '{' | ',') => names.push(first_name(&path[at + 1..])),
                _ => {}
            }
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

fn assert_imports_run_downward(directory: &str, layers: &[String]) {
    for (file, source) in sources(directory) {
        let module = module_of(&file);
        if ["lib", "main"].contains(&&*module) {
            continue;
        }
        let place = layers.iter().position(|layer| *layer == module);
        let place = place.unwrap_or_else(|| panic!("docs/architecture.md leaves out {module}"));
        for import in imports(&source) {
            let is_below = layers[place..].iter().any(|layer| layer == import);
            assert!(is_below, "{file:?} imports {import}, which is above it");
        }
    }
}

#[test]
fn grouped_imports_are_all_seen() {
    let source = "use crate::{a, b::{c, d},\n e,\n};\nfn f() { crate::g::h(i, j) }";
    assert_eq!(imports(source), ["a", "b", "e", "g"]);
}

#[test]
fn the_extensions_imports_run_one_way() {
    assert_imports_run_downward("src", &layers("| Path | Job |", "src/"));
}

#[test]
fn the_gateways_imports_run_one_way() {
    let layers = layers("| In `crates/gateway/src/` | Job |", "");
    assert_imports_run_downward("crates/gateway/src", &layers);
}

/// The compiler refuses `unsafe` wherever the workspace's lint is taken and not waived.
#[test]
fn unsafe_code_and_version_differences_stay_in_one_module() {
    let mut waivers = Vec::new();
    for (file, source) in [sources("src"), sources("crates")].concat() {
        if file.starts_with("pg") {
            continue;
        }
        let lines: Vec<_> = source.lines().collect();
        let waived = lines
            .windows(2)
            .filter(|pair| pair[0].contains("unsafe_code"));
        waivers.extend(waived.map(|pair| pair[1].to_owned()));
        assert!(!source.contains("feature = \"pg1"), "{file:?}");
    }
    assert_eq!(waivers, ["mod pg;"]);

    let read = |file: &Path| fs::read_to_string(file).unwrap();
    let workspace = repository().join("Cargo.toml");
    assert!(read(&workspace).contains("unsafe_code = \"deny\""));
    let crates = files_under(&repository().join("crates"), "toml").into_iter();
    for manifest in crates.chain([workspace]) {
        let takes_lints = read(&manifest).contains("[lints]\nworkspace = true");
        assert!(
            takes_lints || !manifest.ends_with("Cargo.toml"),
            "{manifest:?}"
        );
    }
}
