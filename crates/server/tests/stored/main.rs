//! What users stored with a release opens whole. Each test runs on every set of files that tests/promises/stored has
//! for its format.
#![cfg(target_os = "linux")]

mod backend;
#[allow(dead_code, reason = "the backend's tests use the rest")]
#[path = "../backend/client.rs"]
mod client;
#[allow(dead_code, reason = "the backend's tests use the rest")]
#[path = "../backend/redis_server.rs"]
mod redis_server;
mod relays;
#[allow(dead_code, reason = "the relays' tests use the rest")]
#[path = "../processes/site.rs"]
mod site;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::Value;

use site::Site;

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/promises/stored");

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    assert!(!names.is_empty(), "{} is empty", folder.display());
    names.sort();
    names
}

/// A site for each of the format's sets, with a copy of its files.
fn sets(format: &str) -> impl Iterator<Item = Site> {
    let folder = Path::new(STORED).join(format);
    names_in(&folder).into_iter().map(move |set| {
        let (site, set) = (Site::new(""), folder.join(set));
        println!("opening {}", set.display());
        for name in names_in(&set) {
            fs::copy(set.join(&name), site.path(&name)).unwrap();
            // Git does not keep the mode that secrets need.
            fs::set_permissions(site.path(&name), fs::Permissions::from_mode(0o600)).unwrap();
        }
        site
    })
}

/// The names of the set's files that end like this.
fn files(site: &Site, ending: &str) -> Vec<String> {
    let mut names = names_in(&site.path(""));
    names.retain(|name| name.ends_with(ending) && name != "config.toml");
    assert!(!names.is_empty(), "the set has no {ending} file");
    names
}

fn text(site: &Site, name: &str) -> String {
    fs::read_to_string(site.path(name)).unwrap().trim().into()
}

fn json(site: &Site, name: &str) -> Value {
    serde_json::from_str(&text(site, name)).unwrap()
}
