//! What a kind of file has to say for itself: what its rows mean, and how they are stored.

use std::borrow::Cow;
use std::ops::Range;

use esa_sdk::folder::Replacement;
use esa_sdk::{Error, Field, Kind, PageBuilder, Problem, Result, Value};

use crate::settings::Options;
use crate::{Budget, Columns, Editor, File, Outcome, Source, Survey, folder};

/// The most bytes that a row may take.
pub const MAX_ROW: usize = 8 << 20;

/// What a row below the header is.
pub enum RowKind<'a> {
    Blank,
    Record(Cow<'a, str>),
    Keyless,
    /// Its cells cannot be told apart with certainty, or its key cannot be read.
    Damaged,
}

/// The rest of a sentence that starts with a row's place. It is a thin pointer, as a million are kept.
pub type Reason = &'static &'static str;

/// What may not be done to a row, and why.
#[derive(Default)]
pub struct Guards {
    pub edit: Option<Reason>,
    pub removal: Option<Reason>,
    /// The columns that cannot be set.
    pub cells: Vec<(usize, Reason)>,
}

impl Guards {
    pub(crate) fn of_cell(&self, column: usize) -> Option<Reason> {
        self.cells.iter().find(|(guarded, _)| *guarded == column).map(|&(_, reason)| reason)
    }
}

/// The layout of one open file. A row is named by its block and its index there.
#[allow(unused_variables)]
pub trait Format: Sized + 'static {
    /// The parameters besides `key`.
    type Options: Options;
    type Storage: Storage<Self>;
    /// Some rows in a run.
    type Block<'a>;

    /// In lower case, the usual one first.
    const EXTENSIONS: &[&str];
    /// What the format's users count rows in.
    const UNIT: &str = "line";

    /// [`push`](Self::push) itself rejects a row that is at [`fault`](Self::fault), which saves a pass.
    const PUSH_FINDS_FAULTS: bool = false;

    fn start_cycle() {}

    /// The structures of the folder, in order, with settings that are not yet resolved.
    fn files() -> Outcome<Vec<File>> {
        let file = |(stem, name)| File::new(name, stem, Self::UNIT);
        Ok(folder::list(Self::EXTENSIONS)?.into_iter().map(file).collect())
    }

    fn open(source: &Source, options: &Self::Options) -> Outcome<Self>;

    fn columns(&self) -> &Columns;

    /// A named column as a field.
    fn field(&self, column: usize) -> Field {
        Field::new(&self.columns().names[column], Kind::Text).empty_is_null()
    }

    fn count(block: &Self::Block<'_>) -> usize;

    /// Where people find a row, counted from 1.
    fn line(block: &Self::Block<'_>, index: usize) -> u64;

    fn kind<'a>(&self, block: &'a Self::Block<'_>, index: usize) -> RowKind<'a>;

    /// A cell as part of a key. That of a damaged row is a guess.
    fn key_part<'a>(&self, block: &'a Self::Block<'_>, index: usize, column: usize)
    -> Cow<'a, str>;

    /// Says what is wrong with a damaged row, as the rest of a sentence that starts with its place.
    fn damage(&self, block: &Self::Block<'_>, index: usize) -> String;

    /// Why one of these columns cannot be read in a row that is otherwise sound.
    fn fault(&self, block: &Self::Block<'_>, index: usize, columns: &[usize]) -> Option<Problem> {
        None
    }

    /// A cell's value, unless it is absent or at fault.
    fn value(&self, block: &Self::Block<'_>, index: usize, column: usize) -> Option<Value>;

    /// Adds rows to a page. Those of `columns` that cross as text are declared, in this order.
    fn push(
        &self,
        block: &Self::Block<'_>,
        rows: &[(usize, Cow<str>)],
        columns: &[usize],
        page: &mut PageBuilder,
    );

    fn version(&self, block: &Self::Block<'_>, index: usize) -> u64;

    /// The bytes that count towards [`MAX_ROW`].
    fn length(&self, block: &Self::Block<'_>, index: usize) -> usize;

    fn guards(&self, block: &Self::Block<'_>, index: usize) -> Option<Guards> {
        None
    }

    /// A row that makes any write to the file unsafe, and the reason as in [`damage`](Self::damage).
    fn hazard(&self, block: &Self::Block<'_>) -> Option<(usize, String)> {
        None
    }

    /// Fails if the file must be left alone for now.
    fn check_writable(file: &File) -> Outcome<()> {
        Ok(())
    }

    /// The cell that an [`Editor`] is to hand on for a value.
    fn cell<'a>(&self, column: usize, value: &'a Value) -> Result<Cow<'a, str>> {
        let text = if value.is_null() { Some("") } else { value.as_text() };
        let name = &self.columns().names[column];
        text.map(Cow::from).ok_or_else(|| Error::field(name, "a cell can only hold text"))
    }

    /// The cell that is stored instead, where a column has its own spelling. Keys are not asked about.
    fn respell(&self, column: usize, cell: &str) -> Option<String> {
        None
    }

    /// The most bytes that a cell adds to its row. It fails if the file cannot hold the cell.
    fn growth(&self, file: &File, column: usize, cell: &str) -> Result<usize>;

    /// The value for a part of a key that the adapter chose, or for a respelled cell.
    fn spelled(&self, column: usize, text: &str) -> Value {
        Some(text).filter(|text| !text.is_empty()).into()
    }
}

/// One pass through a file's rows, and the ways to come back to them.
pub trait Storage<F: Format>: Sized {
    /// What finds some rows again.
    type Span;
    /// What a search keeps from one span to the next.
    type Window: Default;
    /// A rewrite under way.
    type Copier;

    /// Starts at the first row below the header.
    fn start(format: &F, source: &Source) -> Outcome<Self>;

    /// Works on, and may show the next rows. It answers false if `take` did, and they are not passed.
    fn next(
        &mut self,
        format: &F,
        source: &Source,
        budget: &mut Budget,
        take: impl FnOnce(&F::Block<'_>) -> bool,
    ) -> Outcome<bool>;

    /// The hash of the file that was read, once all its rows are passed.
    fn hash(&self, source: &Source) -> Option<u128>;

    /// The line of a row that spells this ID and was not shown, as it seemed to be no record.
    fn skipped(&self, _id: &str) -> Option<u64> {
        None
    }

    /// How much is done, and of how much.
    fn progress(&self, source: &Source) -> (u64, u64);

    /// Goes on in a rewritten file, whose rows so far should be the same.
    fn resume(&mut self, format: &mut F, source: &Source) -> Outcome<()>;

    fn span(block: &F::Block<'_>, rows: Range<usize>) -> Self::Span;

    /// Roughly the bytes that reading a span again takes.
    fn length(span: &Self::Span) -> u64;

    /// Shows a span's rows again. Those `ahead` will be asked for next.
    fn reread<'s>(
        survey: &'s Survey<F>,
        span: &Self::Span,
        ahead: impl Iterator<Item = &'s Self::Span>,
        window: &mut Self::Window,
        budget: &mut Budget,
        see: impl FnOnce(&F::Block<'_>),
    ) -> Outcome<()>
    where
        Self::Span: 's;

    fn copier(survey: &Survey<F>, editor: &dyn Editor, out: Replacement) -> Outcome<Self::Copier>;

    /// Writes on, and gives the new file back once it is whole.
    fn copy(
        copier: &mut Self::Copier,
        survey: &Survey<F>,
        editor: &mut dyn Editor,
        budget: &mut Budget,
    ) -> Outcome<Option<Replacement>>;
}
