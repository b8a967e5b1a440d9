//! What can go wrong with a file as a whole.

use std::time::Duration;

use esa_sdk::Error;

/// How often work starts on a file that someone keeps saving.
pub const ATTEMPTS: u32 = 4;

/// How long a program that is saving a file is given to finish.
pub const PAUSE: Duration = Duration::from_millis(200);

/// The result of work on a file.
pub type Outcome<T> = Result<T, Trouble>;

#[derive(Clone, Debug, PartialEq)]
pub enum Trouble {
    /// Someone saved the file while it was in use, so the work has to start again.
    Changed,
    Failed(Error),
}

impl Trouble {
    /// The file, a parameter or the grant has to be mended. The message says how.
    pub fn invalid(message: String) -> Trouble {
        Trouble::Failed(Error::ConfigurationInvalid(message))
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Trouble {
        Trouble::Failed(error)
    }
}

impl From<Trouble> for Error {
    fn from(trouble: Trouble) -> Error {
        match trouble {
            Trouble::Changed => Error::try_again("the file is being saved", Some(PAUSE)),
            Trouble::Failed(error) => error,
        }
    }
}
