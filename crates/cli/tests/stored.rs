//! The scenario files that users stored with a release play as they did then.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

const SETS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/promises/stored/scenario");

fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

/// Fallback follows AWS's description, so its figures depend on the file and not on our own policies.
#[test]
fn a_scenario_gives_the_figures_that_it_gave() {
    let files =
        entries(SETS).flat_map(entries).filter(|file| file.extension().is_some_and(|end| end == "toml"));
    let files = Vec::from_iter(files);
    assert!(!files.is_empty());
    for file in files {
        let output = Command::new(env!("CARGO_BIN_EXE_relaykit-cli"))
            .args("simulate --policy fallback --seeds 10 --json".split(' '))
            .arg(&file)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let played = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["scenarios"][0];
        let stored: Value = serde_json::from_slice(&fs::read(file.with_extension("json")).unwrap()).unwrap();
        assert_eq!(played["name"], stored["name"]);
        for key in ["inputs_sent", "replies_sent", "inputs_lost", "replies_lost", "longest_delay_ms"] {
            let [now, then] = [&played["results"][0], &stored].map(|figures| figures[key].as_f64().unwrap());
            // One keepalive more or less changes which packets the random losses hit.
            assert!(
                (now - then).abs() <= then * 0.05 + 4.0,
                "{}: {key} was {then}, and is {now}",
                file.display()
            );
        }
    }
}
