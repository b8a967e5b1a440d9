//! A progress bar on standard error. It is drawn only on a terminal.

use std::any::Any;
use std::sync::LazyLock;
use std::time::Duration;

use esa_sync::Observer;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::output;

/// Systems that run side by side have a bar each.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Keeps the bars out of the way of `print`.
pub fn between_bars(print: impl FnOnce()) {
    BARS.suspend(print);
}

/// For output so frequent that a bar would only garble it.
pub fn hide_bars() {
    BARS.set_draw_target(indicatif::ProgressDrawTarget::hidden());
}

pub struct Progress(ProgressBar);

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template)
        .expect("the templates are constants")
        .progress_chars("=> ")
}

/// Spins until the answer is dropped. Without a terminal it logs one line.
pub fn compiling(sentence: &str) -> Box<dyn Any> {
    let Progress(bar) = Progress::new();
    if bar.is_hidden() {
        tracing::info!(target: "esa::compile", "{sentence}");
    } else {
        bar.set_style(style("{spinner} {msg} {elapsed}"));
        bar.set_message(sentence.to_owned());
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    Box::new(bar)
}

impl Progress {
    pub fn new() -> Self {
        Progress(
            BARS.add(ProgressBar::no_length().with_finish(indicatif::ProgressFinish::AndClear)),
        )
    }

    /// Takes the bar off the screen until the next stage.
    pub fn clear(&self) {
        self.0.disable_steady_tick();
        self.0.finish_and_clear();
    }
}

impl Observer for Progress {
    fn waiting(&self, name: &str) {
        between_bars(|| output::warn(&format!("waiting for another run on `{name}` to finish")));
    }

    fn stage(&self, system: &str, table: &str, doing: &str) {
        if self.0.is_hidden() {
            return;
        }
        self.0.set_style(style("{spinner} {msg} {elapsed}"));
        self.0.set_message(output::inline(&format!("{system}, {table}: {doing}")));
        self.0.unset_length();
        self.0.reset();
        self.0.enable_steady_tick(Duration::from_millis(100));
    }

    fn progress(&self, done: u64, total: Option<u64>) {
        if let Some(total) = total.filter(|total| self.0.length() != Some(*total)) {
            self.0.set_length(total);
            self.0.set_style(style("{spinner} {msg} [{bar:30}] {percent}% {elapsed}"));
        }
        self.0.set_position(done);
    }
}
