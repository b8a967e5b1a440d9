//! Tables, links and change capture in the user's database.
