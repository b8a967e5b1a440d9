//! Keeps a trace of the calls, and renders the two reports from it.

use std::collections::BTreeMap;

/// Keeps the detailed report well under the host's limits.
const MOST_LINES: usize = 10_000;

#[derive(Default)]
pub struct Trace {
    pub system: String,
    pub failure: Option<String>,
    lines: Vec<String>,
    counts: BTreeMap<&'static str, usize>,
}

impl Trace {
    pub fn record(&mut self, method: &'static str, subject: &str) {
        *self.counts.entry(method).or_default() += 1;
        if self.lines.len() < MOST_LINES {
            self.lines.push(format!("{method} {subject}").trim_end().to_owned());
        }
    }

    /// One line for each call, in order.
    pub fn text(&self) -> String {
        let mut text = self.lines.join("\n") + "\n";
        let omitted = self.counts.values().sum::<usize>() - self.lines.len();
        if omitted > 0 {
            text += &format!("and {omitted} more calls\n");
        }
        text
    }

    pub fn html(&self) -> String {
        let row = |(method, count)| format!("<tr><td>{method}</td><td>{count}</td></tr>\n");
        let rows: String = self.counts.iter().map(row).collect();
        let outcome = match &self.failure {
            Some(message) => format!("The run failed: {}", escape(message)),
            None => "The run went well.".to_owned(),
        };
        let system = escape(&self.system);
        format!(
            "<html>\n<head><meta charset=\"utf-8\"><title>{system}</title></head>\n<body>\n\
             <h1>{system}</h1>\n<p>{outcome}</p>\n\
             <table>\n<tr><th>Method</th><th>Calls</th></tr>\n{rows}</table>\n</body>\n</html>"
        )
    }
}

/// For the content of an element; nothing here goes into an attribute.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
