use super::*;

const EXAMPLE: &str = include_str!("../../../server/deploy/relaykit.toml");

#[test]
fn the_example_shows_the_defaults() {
    assert_eq!(Config::parse(EXAMPLE).unwrap(), Config::default());
    assert_eq!(Config::parse("\u{feff}version = 1\r\n").unwrap(), Config::default());
}

#[test]
fn the_example_shows_every_key_and_its_commented_tables_work() {
    let uncommented = EXAMPLE.replace("\n# ", "\n## ").replace("\n#", "\n");
    let config = Config::parse(&uncommented).unwrap();
    assert_eq!((config.classes.len(), config.egresses.len()), (1, 1));
    for line in format!("{config:#?}").lines() {
        if let Some((key, _)) = line.trim().split_once(": ").filter(|(key, _)| *key != "require_encryption") {
            let forms = [format!("{key} = "), format!("[{key}]")];
            assert!(forms.iter().any(|form| uncommented.contains(form)), "{key} is missing");
        }
    }
}

#[test]
fn a_refusal_names_the_line_and_the_cause() {
    let rule = "[[classes]]\nclass = 'critical'\nvalue = 2\n";
    let egress = "[[egresses]]\nid = 1\naddress = '10.0.0.1:1'\n";
    for (text, line, cause) in [
        ("[player]\npackets_per_sec = 5", 3, "unknown field `packets_per_sec`"),
        ("\n[players]", 3, "unknown field `players`"),
        ("[player]\npackets_per_second = 0", 3, "from 1 to 1000"),
        ("[sessions]\nmax = -1", 3, "from 1 to 1000000"),
        ("[sessions]\nidle_seconds = '60'", 3, "a whole number"),
        ("[sessions]\nallowed_networks = ['10.0.0.0/8', '10.0.0.1']", 3, "such as"),
        ("[sessions]\nallowed_networks = ['10.0.0.1/8']", 3, "10.0.0.0/8"),
        ("[admission]\nper_ip = 5", 3, "per_second = 2"),
        ("[admission]\nper_ip = { per_second = 5 }", 3, "burst"),
        ("[runtime", 2, "]"),
        ("[classes] # one\nclass = 'critical'\nvalue = 2", 2, "double brackets, as in `[[classes]]`"),
        ("egresses = { id = 1, address = '10.0.0.1:1' }", 2, "square brackets"),
        ("listen = '127.0.0.1:1'\n[queue]\n[auth]", 3, "`queue`, which is a table of the backend's config"),
        (&format!("{rule}{rule}mask = 1"), 5, "outside `mask`"),
        (&format!("{rule}offset = 1\nstrip = true"), 2, "offset = 0"),
        (&rule.repeat(65), 194, "more than 64"),
        (&egress.repeat(2), 5, "earlier egress"),
        (&egress.replace(":1", ":0"), 4, "a port"),
    ] {
        let message = Config::parse(&format!("version = 1\n{text}")).unwrap_err().to_string();
        assert!(
            message.starts_with(&format!("line {line}: ")) && message.contains(cause),
            "{text}: {message}"
        );
    }
}

#[test]
fn the_version_is_checked_before_the_keys() {
    for text in ["", "[player]", "version = 2\nnew_key = 1", "version = '1'", "version = 1.0"] {
        assert!(Config::parse(text).unwrap_err().to_string().contains("`version = 1`"));
    }
}

#[test]
fn a_key_file_given_as_the_config_is_not_quoted() {
    let key = relaykit_keys::Keys::generate();
    assert!(!format!("{:?}", Config::parse(&key).unwrap_err()).contains(&key[16..24]));
}
