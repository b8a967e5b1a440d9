//! The web console.

mod access;
mod adding;
mod browser;
mod pages;
mod waiting;
