//! The commands that keep running.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;
use relaykit_gateway::config::EgressAddress;
use relaykit_gateway::net::Job;
use relaykit_keys::EgressId;

use super::{address, destination};
use crate::service::relay::{check, serve};
use crate::service::relay_settings::Options;

#[derive(clap::Args)]
pub struct Common {
    /// A UDP address to listen on. Port 0 picks one; stdout tells which (repeatable)
    #[arg(long, value_name = "ADDR", required_unless_present = "check", value_parser = address)]
    listen: Vec<SocketAddr>,
    /// Serve /metrics, /healthz and /readyz over HTTP here. Keep it private
    #[arg(long, value_name = "ADDR", value_parser = address)]
    metrics: Option<SocketAddr>,
    /// Settings in TOML, read again on SIGHUP
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Read the files, report what is wrong with them, and exit without listening
    #[arg(long)]
    check: bool,
}

#[derive(clap::Args)]
pub struct Keyed {
    /// The file that keygen wrote, read again on SIGHUP
    #[arg(long, value_name = "KEY")]
    key_file: PathBuf,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub struct Edge {
    #[command(flatten)]
    keyed: Keyed,
    /// Where an egress listens. Its id is 0 unless given (repeatable)
    #[arg(long, value_name = "[ID=]ADDR", required_unless_present = "config", value_parser = egress_address)]
    egress: Vec<EgressAddress>,
}

#[derive(clap::Args)]
pub struct Egress {
    #[command(flatten)]
    keyed: Keyed,
    /// The id by which tokens and edges name this egress
    #[arg(long, value_name = "ID", default_value_t = 0)]
    id: EgressId,
}

fn egress_address(text: &str) -> Result<EgressAddress, &'static str> {
    let (id, address) = text.split_once('=').unwrap_or(("0", text));
    let id = id.parse().map_err(|_| "expected an id from 0 to 65535 before the =")?;
    Ok(EgressAddress { id, address: destination(address)? })
}

pub fn gateway(args: Keyed) -> Result<()> {
    run(Job::Gateway, Vec::new(), Some(args.key_file), args.common)
}

pub fn edge(args: Edge) -> Result<()> {
    run(Job::Edge, args.egress, Some(args.keyed.key_file), args.keyed.common)
}

pub fn egress(args: Egress) -> Result<()> {
    run(Job::Egress(args.id), Vec::new(), Some(args.keyed.key_file), args.keyed.common)
}

pub fn beacon(args: Common) -> Result<()> {
    run(Job::Beacon, Vec::new(), None, args)
}

fn run(job: Job, egresses: Vec<EgressAddress>, key_file: Option<PathBuf>, common: Common) -> Result<()> {
    let Common { listen, metrics, config: config_file, check: only_check } = common;
    let options = Options { job, key_file, config_file, egresses, listen, metrics };
    if only_check { check(&options) } else { serve(options) }
}
