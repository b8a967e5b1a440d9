//! Questions on a terminal. Anywhere else, each takes its default.

use std::io::{IsTerminal, Write};

use anyhow::Result;
use esa_sandbox::printable;

pub struct Prompt {
    interactive: bool,
}

impl Prompt {
    pub fn new(take_defaults: bool) -> Self {
        let terminal = std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
        Prompt { interactive: terminal && !take_defaults }
    }

    pub fn ask(&self, question: &str, default: &str) -> Result<String> {
        let mut answer = String::new();
        if self.interactive {
            let offer = if default.is_empty() { String::new() } else { format!(" [{default}]") };
            write!(std::io::stderr(), "{}: ", printable(&format!("{question}{offer}")))?;
            std::io::stdin().read_line(&mut answer)?;
        }
        Ok(Some(answer.trim()).filter(|answer| !answer.is_empty()).unwrap_or(default).to_owned())
    }
}
