//! A process's own component, as a request sees it. `wit/processor.wit` documents each method.

use anyhow::Result;

use crate::hooks::Answers;

/// Makes instances of one process's component, with that process's grants and limits.
pub trait ProcessorLauncher: Sync {
    fn launch(&self, request: u64) -> Result<Box<dyn Processor>>;
}

/// One running instance, which serves one request.
pub trait Processor: Send {
    /// Takes each item's number and JSON text, and answers with what it adds to the response.
    fn process(&mut self, items: Vec<(u64, String)>) -> Answers<String>;
    /// The end of the response.
    fn finish(&mut self) -> Result<String>;
}
