//! What the sync core relies on, asked of every store: SQLite, PostgreSQL, and PostgreSQL behind PgBouncer.

mod concurrency;
mod promises;
mod rig;

macro_rules! keeps {
    ($store:ident: $rig:expr; $($promise:ident),+) => {
        mod $store {$(
            #[test]
            fn $promise() {
                $rig.into_iter().for_each(crate::promises::$promise);
            }
        )+}
    };
}

macro_rules! contract {
    ($($promise:ident),+ $(,)?) => {
        keeps!(sqlite: Some(crate::rig::Rig::sqlite()); $($promise),+);
        keeps!(postgres: crate::rig::Rig::postgres(|database| &database.url); $($promise),+);
        keeps!(pgbouncer: crate::rig::Rig::postgres(|database| &database.pooled_url); $($promise),+);
    };
}

contract! {
    own_writes_are_not_queued_and_the_applications_are,
    a_link_follows_its_row_and_never_a_reused_key,
    a_change_is_stale_once_its_row_or_link_has_changed,
    a_refused_row_fails_alone,
    rows_stop_at_the_budget,
    a_session_without_a_lease_sees_what_a_run_would_and_writes_nothing,
    a_first_load_appears_whole_and_without_twins,
    links_of_a_first_load_change_like_any_other,
    a_lease_has_one_holder_and_fences_the_one_before,
    a_token_is_renewed_by_one_caller_at_a_time,
}
