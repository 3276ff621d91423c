//! Means over many matches, as a table or as JSON.

use anyhow::Result;
use relaykit_lab::sim::Outcome;
use serde::Serialize;

use super::contender::Contender;

#[derive(Serialize)]
pub struct Report {
    version: u32,
    first_seed: u64,
    seeds: u64,
    allow_duplicates: bool,
    #[serde(skip)]
    contenders: Vec<Contender>,
    pub scenarios: Vec<Row>,
}

#[derive(Serialize)]
pub struct Row {
    pub name: String,
    pub results: Vec<Score>,
}

#[derive(Serialize)]
pub struct Score {
    policy: Contender,
    origin: &'static str,
    inputs_sent: f64,
    inputs_lost: f64,
    replies_sent: f64,
    replies_lost: f64,
    repeated: f64,
    longest_gap_ms: f64,
    throttled: f64,
}

impl Score {
    pub fn mean(policy: Contender, outcomes: impl Iterator<Item = Result<Outcome>>) -> Result<Self> {
        let figures = |outcome: Outcome| {
            let Outcome { inputs, replies, throttled, .. } = outcome;
            let (repeated, gap_us) = (outcome.repeated(), outcome.longest_gap_us());
            [inputs.sent, inputs.lost, replies.sent, replies.lost, repeated, gap_us, throttled]
        };
        let matches = outcomes.map(|outcome| outcome.map(figures)).collect::<Result<Vec<_>>>()?;
        let [inputs_sent, inputs_lost, replies_sent, replies_lost, repeated, gap_us, throttled] =
            std::array::from_fn(|at| {
                matches.iter().map(|each| each[at]).sum::<u64>() as f64 / matches.len() as f64
            });
        Ok(Self {
            policy,
            origin: policy.origin(),
            inputs_sent,
            inputs_lost,
            replies_sent,
            replies_lost,
            repeated,
            longest_gap_ms: gap_us.round() / 1e3,
            throttled,
        })
    }
}

impl Report {
    pub fn new(first_seed: u64, seeds: u64, allow_duplicates: bool, contenders: &[Contender]) -> Self {
        Self {
            version: 1,
            first_seed,
            seeds,
            allow_duplicates,
            contenders: contenders.into(),
            scenarios: vec![],
        }
    }

    pub fn table(&self) -> String {
        let names = self.scenarios.iter().map(|row| row.name.chars().count());
        let width = names.fold("scenario".len(), usize::max);
        let line = |name: &str, cells: Vec<String>| {
            let cells: String = cells.iter().map(|cell| format!(" | {cell:19}")).collect();
            format!("{name:width$}{cells}").trim_end().to_owned()
        };
        let mut lines = vec![
            line("", self.contenders.iter().map(|contender| contender.title().into()).collect()),
            line("scenario", vec!["inputs replies  gap".into(); self.contenders.len()]),
            "-".repeat(width) + &format!("-+-{:-<19}", "").repeat(self.contenders.len()),
        ];
        let cell = |score: &Score| {
            format!("{:6.0} {:7.0} {:4.0}", score.inputs_lost, score.replies_lost, score.longest_gap_ms)
        };
        lines
            .extend(self.scenarios.iter().map(|row| line(&row.name, row.results.iter().map(cell).collect())));
        lines.push(String::new());
        lines.extend(self.notes());
        lines.join("\n")
    }

    fn notes(&self) -> Vec<String> {
        let matches = match self.seeds {
            1 => format!("seed {}", self.first_seed),
            seeds => format!("means of {seeds} seeds"),
        };
        let duplicates = if self.allow_duplicates { ", duplicates allowed" } else { "" };
        let mut notes = vec![format!(
            "Inputs lost, replies lost and the longest gap between deliveries in ms: {matches}{duplicates}."
        )];
        for group in self.contenders.chunk_by(|one, next| one.origin() == next.origin()) {
            let titles: Vec<_> = group.iter().map(|contender| contender.title()).collect();
            notes.push(format!("{}: {}.", titles.join(" and "), group[0].origin()));
        }
        for row in self.scenarios.iter().filter(|row| row.results.iter().any(|score| score.throttled > 0.0)) {
            notes.push(format!("In {}, the relays dropped packets for going over the rate limit.", row.name));
        }
        notes
    }
}
