//! Prometheus metrics. The counters are of this daemon's runs, and the gauges of the whole database.

use std::sync::atomic::AtomicU64;

use anyhow::Result;
use esa_model::report::{Counts, RunReport, RunStatus};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::Daemon;

type Labels = Vec<(&'static str, String)>;
type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;

fn labels(system: &str, more: &[(&'static str, &str)]) -> Labels {
    let all = [("system", system)].into_iter().chain(more.iter().copied());
    all.map(|(name, value)| (name, value.to_owned())).collect()
}

pub struct Metrics {
    runs: Family<Labels, Counter>,
    records: Family<Labels, Counter>,
    fuel: Family<Labels, Counter>,
    seconds: Histogram,
}

impl Default for Metrics {
    fn default() -> Metrics {
        let (runs, records, fuel) = Default::default();
        Metrics {
            runs,
            records,
            fuel,
            seconds: Histogram::new(exponential_buckets(0.005, 3.0, 12)),
        }
    }
}

impl Metrics {
    pub fn count(&self, report: &RunReport) {
        let RunReport { system, tables, .. } = report;
        let status = match report.status {
            _ if report.dry_run => return,
            RunStatus::Ok => "ok",
            RunStatus::Attention => "attention",
            RunStatus::Running | RunStatus::Failed => "failed",
        };
        self.runs.get_or_create(&labels(system, &[("status", status)])).inc();
        self.fuel.get_or_create(&labels(system, &[])).inc_by(report.usage.fuel);
        self.seconds.observe(report.seconds);
        for table in tables {
            for (direction, counts) in [("pull", table.pulled), ("push", table.pushed)] {
                let Counts { created, updated, deleted } = counts;
                let all = [("create", created), ("update", updated), ("delete", deleted)];
                for (operation, count) in all.into_iter().filter(|(_, count)| *count > 0) {
                    let which = [
                        ("table", &*table.table),
                        ("direction", direction),
                        ("operation", operation),
                    ];
                    self.records.get_or_create(&labels(system, &which)).inc_by(count);
                }
            }
        }
    }
}

/// In the OpenMetrics text format.
pub fn render(daemon: &Daemon) -> Result<String> {
    let (mut registry, own) = (Registry::with_prefix("esa"), &daemon.metrics);
    registry.register("runs", "Runs that have ended", own.runs.clone());
    registry.register("records", "Rows and records written", own.records.clone());
    registry.register("fuel", "Fuel that adapters have burnt", own.fuel.clone());
    registry.register("run_seconds", "How long runs took", own.seconds.clone());
    let mut gauge = |name: &str, help: &str| {
        let family = Gauges::default();
        registry.register(name, help, family.clone());
        move |labels: Labels, value: f64| _ = family.get_or_create(&labels).set(value)
    };
    let lag = gauge("lag_seconds", "The age of the oldest commit that is not pushed yet");
    let success = gauge("last_success_timestamp_seconds", "When a daemon's run last ended well");
    let failures = gauge("consecutive_failures", "Runs that have failed since then");
    let paused = gauge("paused", "Whether the system is paused");
    let waiting = gauge("waiting", "Rows and records that wait for a run or a person");
    let refused = gauge("config_refused", "Whether the file is wrong, and the old one in force");

    refused(Vec::new(), f64::from(u8::from(daemon.reload_error().is_some())));
    let project = daemon.project();
    let names: Vec<&str> = project.config.systems.keys().map(String::as_str).collect();
    for state in daemon.systems(&names)? {
        let of = |more: &[(&'static str, &str)]| labels(&state.status.system, more);
        lag(of(&[]), state.lag_seconds);
        success(of(&[]), state.last_success.map_or(0.0, |at| at.as_second() as f64));
        failures(of(&[]), state.failures.into());
        paused(of(&[]), f64::from(u8::from(state.paused)));
        for table in &state.status.tables {
            let backlog = table.backlog;
            for (kind, count) in [
                ("pending", backlog.pending),
                ("conflict", backlog.conflicts),
                ("failure", backlog.failed),
                ("held_delete", backlog.held_deletes),
            ] {
                waiting(of(&[("table", &table.table), ("kind", kind)]), count as f64);
            }
        }
    }
    let mut text = String::new();
    encode(&mut text, &registry)?;
    Ok(text)
}
