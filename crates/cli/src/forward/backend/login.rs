//! The player's login. No error quotes it, or the command that prints it.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use relaykit_common::{secret, text};

use crate::forward::command;

/// More than most proxies take in a header.
const MAX_LEN: usize = 16 * 1_024;

pub enum Login {
    File(PathBuf),
    Command(String),
}

impl Login {
    pub fn read(&self) -> Result<String> {
        match self {
            Self::File(path) => (secret::require_private(path).and_then(|()| parse(&text::read(path)?)))
                .with_context(|| format!("can't use the login file {path:?}")),
            Self::Command(command) => (command::output_of(command)
                .and_then(|bytes| parse(&text::decode(&bytes).0)))
            .context("the login command failed"),
        }
    }
}

fn parse(text: &str) -> Result<String> {
    let login = text.trim();
    ensure!(!login.is_empty(), "the login is empty");
    ensure!(
        login.len() <= MAX_LEN && login.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'"'),
        "expected the login alone, such as a JWT: one word of up to {MAX_LEN} ASCII characters, with no quotes"
    );
    Ok(login.into())
}
